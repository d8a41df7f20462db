"""Stackdeck's plan and apply engine. Front ends use `engine.api.stack` and the records in `engine.model`."""
