"""Widgets that draw styled lines, and only those that are in view. They know nothing of stacks."""
