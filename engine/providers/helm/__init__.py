"""Helm releases and charts, through the helm program."""
