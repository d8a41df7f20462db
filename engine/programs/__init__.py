"""Runs a Pulumi program in a child process and answers its calls."""
