"""Pulumi.yaml, stack configuration and project templates."""
