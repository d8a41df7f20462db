"""From a provider's schema to a typed Python package."""
