"""Which backend holds the state."""

import os
import re
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

from engine.model.backend_url import public_url
from engine.project.preferences import read_json_file, write_json_file
from engine.project.project import Project
from engine.support.home import pulumi_home, stackdeck_home

LOCAL_BACKEND = "file://~"
CLOUD_BACKEND = "https://api.pulumi.com"


def backend_url(project: Project | None) -> str:
    """Return the backend in effect. It may hold a password: show and store only its `public_url`."""
    url = (
        os.environ.get("PULUMI_BACKEND_URL")
        or (project and project.backend_url)
        or read_json_file(_login_file()).get("url")
        or _pulumi_login()
        or _default_backend()
    )
    return absolute_url(str(url), project)


def _default_backend() -> str:
    """A token means Pulumi Cloud, as in Pulumi, unless that would hide stacks which are in the home folder."""
    if not os.environ.get("PULUMI_ACCESS_TOKEN") or any((Path.home() / ".pulumi/stacks").rglob("*.json*")):
        return LOCAL_BACKEND
    return os.environ.get("PULUMI_API") or CLOUD_BACKEND


def with_known_password(url: str, project: Project | None = None) -> str:
    """Give a recorded URL its password back, if it is the backend in effect or the one that `project` names."""
    if not url.startswith("postgres://"):
        return url
    known = backend_url(project), project.backend_url if project else ""
    return next((each for each in known if public_url(each) == url), url)


def login(url: str) -> None:
    write_json_file(_login_file(), {"url": absolute_url(url, None)})


def logout() -> None:
    """Forget the last `login`. Pulumi's own login is left alone, and applies again."""
    if _login_file().exists():
        write_json_file(_login_file(), {})


def absolute_url(url: str, project: Project | None) -> str:
    """Anchor a relative `file://` URL at the working folder, as Pulumi does.

    Pulumi can only be run inside a project, so the project's root is used when the working folder is outside it.
    """
    path, mark, query = url.removeprefix("file://").partition("?")
    if not url.startswith("file://") or path.startswith(("/", "~")):
        return url
    folder = Path.cwd()
    if project and not folder.is_relative_to(project.root.resolve()):
        folder = project.root
    anchor = re.sub("[%#?]", lambda found: quote(found[0]), str(folder))
    return f"file://{os.path.normpath(Path(anchor, path))}{mark}{query}"


def _login_file() -> Path:
    return stackdeck_home() / "login.json"


def _pulumi_login() -> str | None:
    folder = Path(os.environ.get("PULUMI_CREDENTIALS_PATH") or pulumi_home())
    return read_json_file(folder / "credentials.json").get("current")


def backend_identity(url: str) -> tuple[object, ...]:
    """Return a value that is equal for two spellings of one backend's absolute URL."""
    parts = urlsplit(url)
    if parts.scheme == "file":
        return (os.path.realpath(os.path.expanduser(unquote(parts.netloc + parts.path))),)  # noqa: PTH111 (never raises)
    options = parse_qs(parts.query)
    place = (options.get(name) for name in ("endpoint", "storage_account", "prefix", "table"))
    return parts.scheme, parts.netloc.rpartition("@")[2].lower(), parts.path.strip("/"), *map(repr, place)
