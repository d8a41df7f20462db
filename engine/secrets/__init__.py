"""Encryption of secrets, and their masking in errors and logs."""
