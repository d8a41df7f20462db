"""Declare resources here. For another provider, make a venv in this folder and install its package there."""

import pulumi

# Change it with `stackdeck config set name VALUE`.
name = pulumi.Config().get("name", "world")

pulumi.export("greeting", f"Hello, {name}!")
