"""Generates a typed Python package from a provider's schema."""
