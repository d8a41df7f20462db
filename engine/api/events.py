"""Sends events to an Automation API client. It imports gRPC."""

from engine.protocol.client import streaming_events

__all__ = ["streaming_events"]
