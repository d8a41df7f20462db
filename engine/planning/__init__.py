"""Decisions as plain functions: what differs, what is replaced, in which order, and what was approved."""
