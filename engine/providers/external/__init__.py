"""Code shared by Pulumi plugins and Terraform providers, which both run as separate processes."""
