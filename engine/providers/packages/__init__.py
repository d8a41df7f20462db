"""Chooses, configures and keeps the provider for each package."""
