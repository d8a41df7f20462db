"""Bolt's inventories, tasks and plans."""
