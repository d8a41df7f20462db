"""YAML programs, which Pulumi's own language host evaluates."""
