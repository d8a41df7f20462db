"""Terraform's and OpenTofu's providers, over versions 5 and 6 of their plugin protocol."""
