"""Pulumi's provider plugins, through their `ResourceProvider` service."""
