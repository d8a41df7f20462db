"""The `pulumi` program that `stackdeck shim` writes, and all that differs under that name."""
