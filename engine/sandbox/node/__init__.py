"""Simulates what a scheduler, a kubelet and a cloud would write to the API server. No container runs.

`simulator` and `watching` do the I/O. The other modules decide, with plain functions over objects.
"""
