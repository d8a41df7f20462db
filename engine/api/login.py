"""The backend in effect, and the user's login to it. Every function blocks."""

from engine.model.backend_url import public_url
from engine.project.login import LOCAL_BACKEND, absolute_url, backend_url, login, logout
from engine.project.project import Project
from engine.state.opening import open_backend, user_at

__all__ = ["LOCAL_BACKEND", "backend_url", "log_in", "logout", "who_am_i"]


def log_in(url: str) -> str:
    """Check that a backend is reachable, store it as the login, and return its absolute URL without a password."""
    url = absolute_url(url, None)
    open_backend(url).stack_names("stackdeck")
    login(url)
    return public_url(url)


def who_am_i(project: Project | None) -> tuple[str, str]:
    """The user's name, and the backend in effect."""
    url = backend_url(project)
    return user_at(url), public_url(url)
