"""Manages hosts over SSH, and the local machine. No agent is installed on them."""
