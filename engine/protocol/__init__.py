"""Pulumi's gRPC protocol, which programs and plugins both speak."""
