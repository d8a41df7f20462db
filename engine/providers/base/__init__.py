"""The interfaces between the engine and a provider."""
