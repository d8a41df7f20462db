"""What makes resources real. `base` is the interface that every provider implements."""
