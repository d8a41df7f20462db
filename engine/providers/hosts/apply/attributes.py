"""The supported resource types, with the values that each of their attributes takes."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from engine.model.values import Value
from engine.providers.hosts.resources.package import PACKAGE_NAME
from engine.providers.hosts.resources.service import UNIT_NAME


@dataclass(frozen=True, slots=True)
class Rule:
    description: str
    accepts: Callable[[Value], object]
    may_be_secret: bool = False


def as_list(value: Value) -> list[Value]:
    return [] if value is None else value if isinstance(value, list) else [value]


def as_word(value: Value) -> str:
    """Spell a value as Puppet does, for which `true` and 'true', or 5 and '5', are the same."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _text(description: str, pattern: str) -> Rule:
    return Rule(description, lambda value: isinstance(value, str) and re.fullmatch(pattern, value, re.ASCII))


def _word(description: str, pattern: str) -> Rule:
    return Rule(
        description,
        lambda value: (
            isinstance(value, str | int | float) and re.fullmatch(pattern, as_word(value), re.ASCII)
        ),
    )


def _one_of(*words: str) -> Rule:
    return _word(" or ".join(filter(None, [", ".join(words[:-1]), words[-1]])), "|".join(words))


def _several(rule: Rule) -> Rule:
    return Rule(
        f"{rule.description}, or an array of them", lambda value: all(map(rule.accepts, as_list(value)))
    )


def _secret(rule: Rule) -> Rule:
    return Rule(rule.description, rule.accepts, may_be_secret=True)


_ABSOLUTE = r"/[^\0\n]*"
_ACCOUNT_NAME = r"\w[\w.@-]*\$?"
_FLAG = _word("true or false", "true|false|yes|no")
_TEXT = _text("a string", r"[^\0]*")
_PATH = _text("an absolute path", _ABSOLUTE)
_NUMBER = _word("a whole number", r"\d{1,10}")
_SECONDS = _word("a number of seconds", r"\d{1,9}(\.\d+)?")
_ACCOUNT = _word("a name or a number", _ACCOUNT_NAME)
_NEW_ACCOUNT = _text("a name of letters, digits and _.@-", rf"(?!\d+$){_ACCOUNT_NAME}")
_PRESENCE = _one_of("present", "absent")
_FIELD = _text("one line without a colon", r"[^\0\n:]*")
_FIELD_PATH = _text("an absolute path without a colon", r"/[^\0\n:]*")
_COMMAND = Rule(
    "a command, as a string or an array of words",
    lambda value: (words := as_list(value)) and all(map(_TEXT.accepts, words)) and words[0].strip(),
    may_be_secret=True,
)

RELATIONSHIPS = ("require", "before", "notify", "subscribe")
_COMMON = {"noop": _FLAG, "tag": _several(_TEXT)}
_OWN: Mapping[str, Mapping[str, Rule]] = {
    "file": {
        "path": _PATH,
        "ensure": _word(
            "file, present, directory, link, absent or a link's target",
            f"file|present|directory|link|absent|{_ABSOLUTE}",
        ),
        "content": Rule("a string", lambda value: isinstance(value, str), may_be_secret=True),
        "source": _several(
            _text(
                "puppet:///modules/MODULE/FILE or an absolute path on the host",
                rf"puppet:///modules/\w+/[^\0\n]+|(file://)?{_ABSOLUTE}",
            )
        ),
        "target": _text("a path", r"[^\0\n]+"),
        "mode": _text("an octal string like '0644'", "[0-7]{3,4}"),
        "owner": _ACCOUNT,
        "group": _ACCOUNT,
        "backup": _one_of("false"),
        **dict.fromkeys(("replace", "force", "recurse", "show_diff"), _FLAG),
    },
    "file_line": {
        "name": _TEXT,
        "path": _PATH,
        "ensure": _PRESENCE,
        "line": _secret(_TEXT),
        "match": _TEXT,
        "after": _TEXT,
        **dict.fromkeys(("multiple", "replace", "match_for_absence", "append_on_no_match"), _FLAG),
        "replace_all_matches_not_matching_line": _FLAG,
    },
    "package": {
        "name": _text("a package's name", PACKAGE_NAME.pattern),
        "ensure": _text(
            "installed, present, latest, absent, purged or a version",
            r"installed|present|latest|absent|purged|\d([\w.+:~^-]*\w)?",
        ),
        "provider": _one_of("apt", "dnf"),
    },
    "service": {
        "name": _text("a unit's name", UNIT_NAME.pattern),
        "ensure": _one_of("running", "stopped", "true", "false"),
        "enable": _one_of("true", "false"),
        "restart": _COMMAND,
        "hasrestart": _FLAG,
        "hasstatus": _one_of("true"),
        "provider": _one_of("systemd"),
    },
    "exec": {
        "command": _COMMAND,
        "refresh": _COMMAND,
        "onlyif": _secret(_several(_COMMAND)),
        "unless": _secret(_several(_COMMAND)),
        "creates": _several(_PATH),
        "refreshonly": _FLAG,
        "path": _several(_TEXT),
        "cwd": _PATH,
        "environment": _secret(_several(_text("NAME=value", r"[A-Za-z_]\w*=[^\0]*"))),
        "returns": _several(_NUMBER),
        "user": _ACCOUNT,
        "umask": _text("an octal string like '022'", "[0-7]{3,4}"),
        "timeout": _SECONDS,
        "tries": _word("a number from 1", r"[1-9]\d{0,5}"),
        "try_sleep": _SECONDS,
        "provider": _one_of("posix", "shell"),
        "logoutput": _one_of("true", "false", "on_failure"),
    },
    "user": {
        "name": _NEW_ACCOUNT,
        "ensure": _PRESENCE,
        "uid": _NUMBER,
        "gid": _ACCOUNT,
        "groups": _several(_NEW_ACCOUNT),
        "membership": _one_of("minimum", "inclusive"),
        "home": _FIELD_PATH,
        "shell": _FIELD_PATH,
        "comment": _FIELD,
        "password": _secret(_FIELD),
        "managehome": _FLAG,
        "system": _FLAG,
    },
    "group": {"name": _NEW_ACCOUNT, "ensure": _PRESENCE, "gid": _NUMBER, "system": _FLAG},
    "notify": {"name": _TEXT, "message": Rule("any value", lambda _: True, may_be_secret=True)},
}
ATTRIBUTES: Mapping[str, Mapping[str, Rule]] = {name: {**own, **_COMMON} for name, own in _OWN.items()}
NAMED_BY = dict.fromkeys(ATTRIBUTES, "name") | {"file": "path", "exec": "command"}
"""The attribute of each type that defaults to the title."""
