"""The words in stderr by which the Automation API's clients choose the type of an error."""

from dataclasses import replace

from engine.model.errors import LockedError, MissingStackError, StackdeckError, StackExistsError


def add_client_words(error: Exception) -> None:
    if isinstance(error, StackdeckError) and (words := _words(error)):
        hint = f"{error.diagnostic.hint}\nIn Pulumi's words: {words}.".lstrip()
        error.diagnostic = replace(error.diagnostic, hint=hint)


def _words(error: StackdeckError) -> str:
    match error:
        case MissingStackError():
            return f"no stack named '{error.stack}' found"
        case StackExistsError():
            return f"stack '{error.stack}' already exists"
        case LockedError():
            return "the stack is currently locked by another update"
    return ""
