"""Hosts that are reached over SSH, and this machine. Nothing is installed on them."""
