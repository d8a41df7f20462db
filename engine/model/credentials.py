"""Recognises credentials that nothing has marked: by the name of a setting, or by the form of a text."""

import functools
import re
from urllib.parse import unquote

from engine.model.paths import PropertyPath
from engine.model.plugin import DYNAMIC, INTERNAL
from engine.model.values import Props, Secret, Value, conceal, has_unknown

_ENDINGS = (
    r"pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd?|pin)|(?<!existing.)(?<!pull.)secret(?:.id)?|token|jwt"
    r"|(?:api|app|application|access|account|auth|client|license|master|private|secret|service|user).?key"
    r"(?:.(?:data|pem))?|credentials?|authorization|connection.string"
)
_NAME = re.compile(rf"(?:{_ENDINGS})$")
_ASSIGNMENT = re.compile(
    r"""(?:password|passwd|pwd|secret|token|(?:api|access|account|private).?key|key-data)"""
    r"""["']?[ \t]*[:=][ \t]*["']?([^\s"',;&{}$<][^\s"',;&}]*)""",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/@]+)@")
_MAY_NAME_A_FILE = re.compile(r"(?:credentials?|key)$")
_PATH = re.compile(r"(?:~|\.{0,2})/[\w./ -]*[./][\w./ -]*|[\w./ -]+\.(?:json|pem|key)")
_NO_VALUE = ("", "true", "false", "null")


@functools.lru_cache(maxsize=4096)
def words_of(name: str) -> str:
    """Spell `secretKey`, `SECRET_KEY` and `secret-key` all as `secret key`."""
    return re.sub(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])", " ", name).lower()


def names_credential(name: str) -> bool:
    return _NAME.search(words_of(name)) is not None


def credentials_in(text: str) -> list[str]:
    """Find the passwords and tokens inside a URL, a connection string, or a file such as a kubeconfig."""
    in_urls = _URL_PASSWORD.findall(text)
    found = [*in_urls, *map(unquote, in_urls), *_ASSIGNMENT.findall(text)]
    return [each for each in found if each.lower() not in _NO_VALUE]


def is_credential(name: str, text: str) -> bool:
    """Whether a provider's setting is or contains a credential. A file path is not one."""
    if name == "kubeconfig":
        return "\n" in text.strip() or text.lstrip().startswith("{")
    if text.lower() in _NO_VALUE:
        return False
    if names_credential(name):
        return not (_MAY_NAME_A_FILE.search(words_of(name)) and _PATH.fullmatch(text))
    return "PRIVATE KEY-----" in text or bool(credentials_in(text))


def with_credentials_marked(package: str, settings: Props) -> Props:
    """Mark the credentials in a provider's settings. Returns `settings` itself if there are none."""
    if package in DYNAMIC:
        # Its settings are the whole of the stack's config, where the user has said what is secret.
        return settings
    marked: Props = _marked("", settings)
    return settings if marked == settings else marked


def config_with_credentials_marked(config: Props, project: str) -> Props:
    """Mark the credentials in a stack's config, where each namespace but the project's may be a provider's."""
    keys = {key: key.partition(":") for key in config}
    return {
        key: config[key] if namespace == project else _marked(name, config[key])
        for key, (namespace, _, name) in keys.items()
    }


def is_credential_setting(path: PropertyPath, text: str, project: str) -> bool:
    """Whether `text` at this path of a stack's config is a provider's credential."""
    namespace, _, name = str(path[0]).partition(":")
    names = [name, *(part for part in path[1:] if isinstance(part, str))]
    return namespace != project and is_credential(names[-1], text)


def _marked(name: str, value: Value) -> Value:
    if isinstance(value, str):
        return Secret(value) if is_credential(name, value) else value
    if isinstance(value, list):
        return [_marked(name, item) for item in value]
    if not isinstance(value, dict) or name == INTERNAL:
        return value
    if name == "kubeconfig" and not has_unknown(value):
        return conceal(value)
    return {key: _marked(key, item) for key, item in value.items()}
