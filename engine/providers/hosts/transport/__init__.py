"""Runs jobs on targets."""
