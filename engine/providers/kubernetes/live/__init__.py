"""Follows a stack's objects in a cluster: their health, drift, events and logs."""
