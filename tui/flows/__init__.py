"""What happens between a key and its effect, where that takes questions. Each flow is one coroutine."""
