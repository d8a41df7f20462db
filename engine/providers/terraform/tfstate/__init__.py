"""Converts a Terraform state file to records, config and a Python program."""
