"""Bolt's inventories, tasks and YAML plans."""
