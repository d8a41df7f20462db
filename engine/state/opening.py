"""Chooses the implementation of a backend by its URL. Pulumi Cloud's is imported only when it is used."""

from engine.model.errors import StackdeckError
from engine.state.backend import StoreBackend, StoreStack
from engine.state.interface import Backend, StackState
from engine.state.lock import user_name


def open_backend(url: str) -> Backend:
    if _is_service(url):
        from engine.state.cloud.backend import CloudBackend

        return CloudBackend(url)
    return StoreBackend.open(url)


def user_at(url: str) -> str:
    """Return the name under which the backend records this user's updates. It blocks."""
    if _is_service(url):
        from engine.state.cloud.account import Account

        return Account(url).user
    return user_name()


def require_store(state: StackState, command: str) -> StoreStack:
    """Return a stack's files, for a command that relies on a store to survive a crash."""
    if isinstance(state, StoreStack):
        return state
    raise StackdeckError(
        f"`{command}` is not supported in Pulumi Cloud", hint=f"Run `pulumi {command}`. Nothing was changed."
    )


def _is_service(url: str) -> bool:
    return url.lower().startswith(("https://", "http://"))
