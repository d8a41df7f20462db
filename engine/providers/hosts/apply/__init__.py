"""Brings a host to the state that the catalog of an `apply` block describes."""
