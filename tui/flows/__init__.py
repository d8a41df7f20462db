"""Interactions that ask the user questions. Each flow is one coroutine."""
