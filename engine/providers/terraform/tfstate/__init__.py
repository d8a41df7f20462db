"""From Terraform's state file to records, config and a Python program."""
