"""Takes the password out of a backend's URL, so that the URL can be shown and stored."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, unquote_plus

REMOTE_SCHEMES = ("s3://", "gs://", "azblob://", "postgres://")

_WITHOUT_LOGIN = ("file:", "s3:", "gs:", "azblob:")
_SECRET_OPTIONS = ("password", "sslpassword", "oauth_client_secret")
_HOST = r"(?:\[[^\]/?#@]*\]|[^\[\]:/?#@,]*)(?::\d*)?"
_OPTION = r"\w+=[^&#]*"
_URL = re.compile(
    r"(?P<scheme>\w+://)(?:(?P<user>[^:/?#]*)(?::(?P<password>[^/?#]*))?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^?#@]*)?)(?:\?(?P<query>(?:{_OPTION}(?:&{_OPTION})*&?)?))?"
)


@dataclass(frozen=True, slots=True)
class DatabaseUrl:
    public: str
    secrets: dict[str, str] = field(repr=False)
    """By the names of PostgreSQL's connection parameters."""


def split_secrets(url: str) -> DatabaseUrl | None:
    """Return None for a malformed URL, in which a password could be anywhere."""
    parts = _URL.fullmatch(url)
    if parts is None:
        return None
    secrets = {"password": unquote(parts["password"])} if parts["password"] else {}
    kept = []
    for option in filter(None, (parts["query"] or "").split("&")):
        name, _, value = option.partition("=")
        if name.lower() in _SECRET_OPTIONS:
            secrets[name.lower()] = unquote_plus(value)
        else:
            kept.append(option)
    user = f"{parts['user']}@" if parts["user"] else ""
    query = f"?{'&'.join(kept)}" if kept else ""
    return DatabaseUrl(f"{parts['scheme']}{user}{parts['place']}{query}", secrets)


def public_url(url: str) -> str:
    """Return `url` without its passwords. Of a malformed one, all that might be a password is dropped."""
    if url.lower().startswith(_WITHOUT_LOGIN):
        return url
    if parts := split_secrets(url):
        return parts.public
    option = re.search(rf"[?& ]*(?:{'|'.join(_SECRET_OPTIONS)})\s*=", url, re.IGNORECASE)
    login = re.search(r":(?!//)", url)
    return url[: min((found.start() for found in (option, login) if found), default=len(url))]
