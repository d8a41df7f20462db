"""Pulumi Cloud as a backend: `engine/state/interface.py` over the HTTP API that the pulumi CLI uses."""
