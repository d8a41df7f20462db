"""Runs `pulumi_aws` programs on Terraform's AWS provider."""
