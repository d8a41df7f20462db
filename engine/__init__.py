"""Stackdeck's plan and apply engine. Front ends use `engine.stack` and the records in `engine.model`."""
