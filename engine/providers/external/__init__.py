"""What plugins and Terraform's providers have in common: they run as separate processes."""
