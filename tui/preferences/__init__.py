"""User preferences: themes and key bindings."""
