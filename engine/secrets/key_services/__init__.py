"""The services that wrap a stack's data key. Each is imported only when a stack uses it."""
