"""inventory.yaml: groups of targets, and the settings that each target inherits.

A target's own values beat any group's, an inner group's beat an outer one's, and an earlier group's a later one's.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.values import Props, merged
from engine.providers.hosts.bolt.document import Map, plain
from engine.providers.hosts.puppet.values import located
from engine.providers.hosts.target import SSH, HostTarget, make_target, without_password

_DATA = ("config", "vars", "facts", "features", "plugin_hooks")
_TRANSPORTS = ("ssh", "local", "docker", "jail", "lxd", "pcp", "podman", "remote", "winrm")
_WORD = re.compile(r"(?:\{[^{}]*\}|[^\s,])+")
_CHOICE = re.compile(r"\{([^{}]*)\}")
_WILDCARD = re.compile(r"[*?\[{]")
_PLAIN_NAME = re.compile(r"[\w-]+")
_ADDRESS = re.compile(r".*(://|@).*|\[.*:.*\](:\d+)?")


@dataclass
class _Group:
    body: Map
    groups: list["_Group"]
    members: dict[str, Map] = field(default_factory=dict)

    def walk(self) -> Iterator["_Group"]:
        yield self
        for group in self.groups:
            yield from group.walk()

    def names(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.walk() for name in group.members))

    def containing(self, name: str) -> list["_Group"]:
        """Return the groups that contain the target, highest precedence first."""
        inner = [each for group in self.groups for each in group.containing(name)]
        return [*inner, self] if inner or name in self.members else []


class Inventory:
    def __init__(self, top: Map, folder: Path, defaults: Props) -> None:
        """`defaults` is a `config` that the file overrides. Private key paths are relative to `folder`."""
        _refuse_plugins(top)
        self._folder, self._defaults = folder, defaults
        self._groups: dict[str, _Group] = {}
        self._aliases: dict[str, str] = {}
        self._targets: dict[str, HostTarget] = {}
        self._root = self._group(top, "all")
        self._add_references()
        self._names = dict.fromkeys(self._root.names())
        self._check_names()
        self.config: Props = self._with_key(merged(defaults, plain(top.map("config"))))

    def targets(self, expression: str) -> list[HostTarget]:
        names = (name for word in _WORD.findall(expression) for name in self._resolve(word))
        return [self._target(name) for name in dict.fromkeys(names)]

    @property
    def is_empty(self) -> bool:
        """Whether it has no group, no target and no config."""
        return not (self._names or self._root.groups or self._root.body.map("config"))

    @property
    def names(self) -> list[str]:
        """The names of groups, targets and aliases. `all` is left out if there is no target or group."""
        return [*self._groups, *self._names, *self._aliases] if self._names or self._root.groups else []

    def unknown_names(self, expression: str) -> list[str]:
        """Return the names that are not in the inventory and could be either a group or a host."""
        unknown = (word for word in _WORD.findall(expression) if word not in self._names)
        return [
            word
            for word in unknown
            if _PLAIN_NAME.fullmatch(word) and word != "localhost" and word not in self.names
        ]

    def _group(self, body: Map, name: str) -> _Group:
        root_keys = ["version"] if name == "all" else []
        body.allow_only("name", "targets", "groups", *_DATA, *root_keys)
        _check_data(body)
        if name in self._groups:
            raise body.error(f"there are two groups named {name}", "name")
        group = self._groups[name] = _Group(body, [])
        for each in _entries(body, "targets"):
            if isinstance(each, Map):
                self._define(group, each)
            elif not isinstance(each, str):
                raise body.error("a target must be text, or a map with a uri or a name", "targets")
        for each in _entries(body, "groups"):
            if not isinstance(each, Map) or not each.typed("name", str):
                raise (each if isinstance(each, Map) else body).error(
                    "a group must be a map with a name", "groups"
                )
            group.groups.append(self._group(each, _name(each["name"], each, "name")))
        return group

    def _define(self, group: _Group, body: Map) -> None:
        body.allow_only("name", "uri", "alias", *_DATA)
        _check_data(body)
        uri = body.typed("uri", str)
        if not (name := body.typed("name", str) or uri):
            raise body.error("a target needs a uri or a name")
        group.members.setdefault(name := _name(name, body, "name"), body)
        for alias in body.texts("alias"):
            if self._aliases.setdefault(_name(alias, body, "alias"), name) != name:
                raise body.error(f"the alias {alias} is used for two targets", "alias")

    def _add_references(self) -> None:
        """Resolve targets written as strings: each names a target defined anywhere in the file, or is a URI."""
        defined = set(self._root.names())
        for group in self._root.walk():
            members = {}
            for each in _entries(group.body, "targets"):
                if isinstance(each, Map):
                    name = str(each.get("name") or each["uri"])
                    members[name] = group.members[name]
                    continue
                body = Map(each.location)
                name = _name(each if each in defined else self._aliases.get(each, each), body, "")
                if name not in defined:
                    body["uri"] = name
                members.setdefault(name, body)
            group.members = members

    def _check_names(self) -> None:
        for name, group in self._groups.items():
            if name in self._names or name in self._aliases:
                raise group.body.error(f"{name} names both a group and a target", "name")
        for alias in self._aliases.keys() & self._names.keys():
            raise self._root.containing(alias)[0].members[alias].error(f"{alias} is both a name and an alias")

    def _resolve(self, word: str) -> list[str]:
        if word in self._groups:
            return self._groups[word].names()
        if word in self._aliases:
            return [self._aliases[word]]
        if (
            word in self._names
            or word in self._targets
            or not _WILDCARD.search(word)
            or _ADDRESS.fullmatch(word)
        ):
            return [word]
        patterns = _choices(word.lower())
        candidates = (*self._groups, *self._names, *self._aliases)
        found = [name for name in candidates if any(fnmatchcase(name.lower(), each) for each in patterns)]
        if not found:
            raise StackdeckError(f"nothing in the inventory matches {word}")
        return [each for name in found for each in self._resolve(name)]

    def _target(self, name: str) -> HostTarget:
        if name not in self._targets:
            self._targets[name] = self._make(name)
            self._targets.setdefault(without_password(name), self._targets[name])
        return self._targets[name]

    def _make(self, name: str) -> HostTarget:
        groups = self._root.containing(name)
        own = [group.members[name] for group in groups if name in group.members]
        layers = [*own, *(group.body for group in groups or [self._root])]
        config, variables, facts = self._defaults, dict[str, Any](), dict[str, Any]()
        for layer in reversed(layers):
            config = merged(config, _without_nulls(plain(layer.map("config"))))
            variables |= plain(layer.map("vars"))
            facts = merged(facts, plain(layer.map("facts")))
        if name == "localhost" and not any(each.map("config").get("transport") for each in own):
            config = config | {"transport": "local"}
        uri = next((str(each["uri"]) for each in own if each.get("uri")), "" if own else name)
        features = frozenset(each for layer in layers for each in layer.texts("features"))
        try:
            target = make_target(
                without_password(name),
                uri,
                self._with_key(config),
                vars=variables,
                facts=facts,
                features=features,
            )
        except StackdeckError as error:
            place = _place_of(error, layers) or (own[0].location if own else None)
            raise (located(error, place) if place else error) from None
        return replace(target, uri=without_password(uri))

    def _with_key(self, config: Props) -> Props:
        key = (config.get(SSH) or {}).get("private-key")
        if not isinstance(key, str):
            return config
        path = self._folder / (Path.home() / key[2:] if key.startswith("~/") else key)
        return merged(config, {SSH: {"private-key": str(path)}})


def _refuse_plugins(value: Any) -> None:
    if isinstance(value, Map) and "_plugin" in value:
        name = value["_plugin"]
        shown = f" {name}" if isinstance(name, str) and re.fullmatch(r"\w{1,40}", name) else ""
        raise value.error(
            f"the inventory plugin{shown} (`_plugin`) is not supported",
            "_plugin",
            "Write the value here, or look it up in a program and give the resource its target. For a password, "
            "use a secret in the stack's config, --password-prompt or --sudo-password-prompt. Nothing was run.",
        )
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            _refuse_plugins(each)


def _entries(body: Map, key: str) -> list[Any]:
    found: list[Any] = [body[key]] if isinstance(body.get(key), str) else body.typed(key, list, [])
    return found


def _name(name: str, body: Map, key: str) -> str:
    if not name or re.search(r"[\s,]", name):
        raise body.error("a name or a URI can't be empty, or hold a space or a comma", key)
    return str(name)


def _check_data(body: Map) -> None:
    body.map("vars")
    body.map("facts")
    body.texts("features")
    config = body.map("config")
    config.allow_only("transport", *_TRANSPORTS)
    config.typed("transport", str)
    for transport in _TRANSPORTS:
        config.map(transport)


def _place_of(error: StackdeckError, layers: list[Map]) -> Location | None:
    """The line that sets the option which `make_target` refused."""
    found = re.search(r": the (\w+) option (\S+) ", error.diagnostic.message)
    places = (each.map("config").map(found[1]).places.get(found[2]) for each in layers) if found else ()
    return next(filter(None, places), None)


def _choices(pattern: str) -> list[str]:
    if not (found := _CHOICE.search(pattern)):
        return [pattern]
    before, after = pattern[: found.start()], pattern[found.end() :]
    return [each for choice in found[1].split(",") for each in _choices(before + choice + after)]


def _without_nulls(config: Props) -> Props:
    return {
        key: _without_nulls(each) if isinstance(each, dict) else each
        for key, each in config.items()
        if each is not None
    }
