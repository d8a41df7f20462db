"""Values, records and steps as JSON. Values and records take the form of Pulumi's deployment format."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

import orjson

from engine.model import deep_json
from engine.model.diagnostic import Diagnostic, Frame, Location, Severity
from engine.model.errors import StackdeckError
from engine.model.paths import format_path
from engine.model.plan import Dependent, Op, Step
from engine.model.plugin import Extension
from engine.model.record import ProviderRef, Record, Timeouts
from engine.model.urn import Urn
from engine.model.values import (
    MASK,
    MAX_NESTING,
    SECRET_SIGNATURE,
    SIGNATURE,
    UNKNOWN,
    UNKNOWN_TEXT,
    Secret,
    Value,
    conceal,
    map_leaves,
    may_hold,
    reveal,
)
from engine.secrets.provider import KeySource, SecretsProvider, Vault

Json: TypeAlias = dict[str, Any]

# Record fields that need no conversion, by their name in the file. Empty ones are left out.
_PLAIN = {
    "delete": "pending_delete",
    "id": "id",
    "protect": "protect",
    "taint": "tainted",
    "external": "external",
    "pendingReplacement": "pending_replacement",
    "importID": "import_id",
    "retainOnDelete": "retain_on_delete",
    "created": "created",
    "modified": "modified",
}
_LISTS = {
    "initErrors": "init_errors",
    "additionalSecretOutputs": "additional_secret_outputs",
    "ignoreChanges": "ignore_changes",
    "replaceOnChanges": "replace_on_changes",
}
_KNOWN = {
    *_PLAIN,
    *_LISTS,
    *("urn", "custom", "type", "inputs", "outputs", "parent", "provider", "dependencies"),
    *("propertyDependencies", "deletedWith", "customTimeouts", "sourcePosition"),
    *("hideDiff", "replaceWith", "replacementTrigger", "resourceHooks", "memberDependencies", "extension"),
}
_TIMEOUTS = ("create", "update", "delete", "read")
_IN_PROJECT = "project:///"
_ELSEWHERE = "file://"

MAX_DEPTH = MAX_NESTING + 10


class DamagedError(StackdeckError):
    """A file that doesn't match its format."""


class Codec:
    """Encrypts and decrypts with `vault`. Without one it needs no passphrase, and every secret is a mask."""

    def __init__(self, vault: Vault | None) -> None:
        self._vault = vault

    @classmethod
    def for_reading(cls, keyring: KeySource | None, provider: SecretsProvider | None) -> "Codec":
        return cls(Vault(keyring, provider) if keyring else None)

    def write_value(self, value: Value) -> Any:
        return map_leaves(value, self._write_leaf) if may_hold(value, UNKNOWN.value) else value

    def _write_leaf(self, leaf: Value) -> Any:
        if isinstance(leaf, Secret):
            return self.write_secret(dump_json(self.write_value(reveal(leaf))).decode())
        return UNKNOWN_TEXT if leaf is UNKNOWN else leaf

    def write_secret(self, text: str) -> Any:
        if self._vault is None:
            return MASK
        return {SIGNATURE: SECRET_SIGNATURE, "ciphertext": self._vault.cipher.encrypt(text)}

    def plaintexts(self, records: Iterable[Record]) -> Iterator[str]:
        """Yield each text that writing the records would encrypt."""
        collector = _Collector()
        for record in records:
            collector.write_record(record)
        yield from collector.texts

    def read_value(self, data: Any, depth: int = 0, *, in_secret: bool = False) -> Value:
        """Decode a stored value. Pulumi stores a secret inside another as plain JSON, under the key "ciphertext"."""
        if depth > MAX_DEPTH:
            raise StackdeckError(f"a stored value is nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(data, dict):
            if data.get(SIGNATURE) != SECRET_SIGNATURE:
                return {
                    key: self.read_value(item, depth + 1, in_secret=in_secret) for key, item in data.items()
                }
            if self._vault is None:
                return Secret(MASK)
            text = data.get("plaintext") or data["ciphertext"]
            if "plaintext" not in data and not in_secret:
                text = self._decrypt(self._vault, text)
            return conceal(self.read_value(orjson.loads(text), depth, in_secret=True))
        if isinstance(data, list):
            return [self.read_value(item, depth + 1, in_secret=in_secret) for item in data]
        return UNKNOWN if data == UNKNOWN_TEXT else data

    @staticmethod
    def _decrypt(vault: Vault, ciphertext: str) -> str:
        if vault.provider is None:
            raise StackdeckError("the state holds encrypted secrets but doesn't say how they were encrypted")
        return vault.cipher.decrypt(ciphertext)

    def write_record(self, record: Record) -> Json:
        extra = self.write_value(dict(record.extra))
        timeouts = {name: limit for name in _TIMEOUTS if (limit := getattr(record.timeouts, name))}
        optional = {
            **{name: getattr(record, field) for name, field in _PLAIN.items()},
            "inputs": self.write_value(record.inputs),
            "outputs": self.write_value(record.outputs),
            "parent": record.parent,
            "dependencies": record.dependencies,
            "provider": record.provider and str(record.provider),
            "propertyDependencies": dict(record.property_dependencies),
            **{name: getattr(record, field) for name, field in _LISTS.items()},
            "customTimeouts": timeouts | extra.pop("customTimeouts", {}),
            "deletedWith": record.deleted_with,
            "sourcePosition": record.location and _write_position(record.location),
            "hideDiff": record.hide_diffs,
            "replaceWith": record.replace_with,
            "resourceHooks": dict(record.hooks),
            "memberDependencies": record.member_dependencies,
            "extension": record.extension and asdict(record.extension),
        }
        present = {name: value for name, value in optional.items() if value}
        if record.replacement_trigger is not None:
            present["replacementTrigger"] = self.write_value(record.replacement_trigger)
        return {
            "urn": record.urn,
            "custom": record.custom,
            "type": record.urn.type,
            **present,
            **extra,
        }

    def read_record(self, data: Json) -> Record:
        timeouts = data.get("customTimeouts") or {}
        extra = {name: value for name, value in data.items() if name not in _KNOWN}
        if others := {name: limit for name, limit in timeouts.items() if name not in _TIMEOUTS}:
            extra["customTimeouts"] = others
        plain: Json = {field: data[name] for name, field in _PLAIN.items() if data.get(name)}
        lists: Json = {field: tuple(data.get(name) or ()) for name, field in _LISTS.items()}
        return Record(
            urn=_read_urn(data["urn"]),
            custom=bool(data.get("custom")),
            inputs=dict(self.read_value(data.get("inputs") or {})),
            outputs=dict(self.read_value(data.get("outputs") or {})),
            parent=_read_urn(data["parent"]) if data.get("parent") else None,
            provider=ProviderRef.parse(data["provider"]) if data.get("provider") else None,
            dependencies=_read_urns(data.get("dependencies")),
            property_dependencies={
                key: _read_urns(urns) for key, urns in (data.get("propertyDependencies") or {}).items()
            },
            deleted_with=_read_urn(data["deletedWith"]) if data.get("deletedWith") else None,
            timeouts=Timeouts(*(timeouts.get(name, 0) for name in _TIMEOUTS)),
            location=_read_position(data.get("sourcePosition") or ""),
            extra=self.read_value(extra),
            hide_diffs=tuple(
                path if isinstance(path, str) else format_path(tuple(path))
                for path in data.get("hideDiff") or ()
            ),
            replace_with=_read_urns(data.get("replaceWith")),
            replacement_trigger=self.read_value(data.get("replacementTrigger")),
            hooks={key: tuple(names) for key, names in (data.get("resourceHooks") or {}).items() if names},
            member_dependencies=_read_urns(data.get("memberDependencies")),
            extension=Extension(**data["extension"]) if data.get("extension") else None,
            **plain,
            **lists,
        )

    def write_step(self, step: Step) -> Json:
        return {
            "op": step.op,
            "urn": step.urn,
            "old": step.old and self.write_record(step.old),
            "new": step.new and self.write_record(step.new),
            "declared": self.write_value(step.declared),
            "changed": step.changed,
            "reasons": step.reasons,
            "deleteFirst": step.delete_first,
            "uncertain": step.uncertain,
            "holdsData": step.holds_data,
            "notes": step.notes,
            "alsoDeletes": [asdict(each) for each in step.also_deletes],
            "sparesObject": step.spares_object,
            "unchecked": step.unchecked,
        }

    def read_step(self, data: Json) -> Step:
        return Step(
            op=Op(data["op"]),
            urn=_read_urn(data["urn"]),
            old=self.read_record(data["old"]) if data["old"] else None,
            new=self.read_record(data["new"]) if data["new"] else None,
            declared=self.read_value(data["declared"]),
            changed=tuple(map(tuple, data["changed"])),
            reasons=tuple(data["reasons"]),
            delete_first=data["deleteFirst"],
            uncertain=data["uncertain"],
            holds_data=data["holdsData"],
            notes=tuple(data["notes"]),
            also_deletes=tuple(Dependent(**each) for each in data.get("alsoDeletes", ())),
            spares_object=_read_flag(data, "sparesObject", "only leaves the state"),
            unchecked=_read_flag(data, "unchecked", "not checked by the server"),
        )


class _Collector(Codec):
    def __init__(self) -> None:
        super().__init__(None)
        self.texts: list[str] = []

    def write_secret(self, text: str) -> Any:
        self.texts.append(text)
        return MASK


def write_diagnostic(diagnostic: Diagnostic) -> Json:
    """Encode a diagnostic without its lines of code, which may hold a secret that the program never marked."""
    return {
        "severity": diagnostic.severity,
        "message": diagnostic.message,
        "hint": diagnostic.hint,
        "urn": diagnostic.urn,
        "location": diagnostic.location and asdict(diagnostic.location),
        "trace": [asdict(frame.location) for frame in diagnostic.frames],
    }


def read_diagnostic(data: Json) -> Diagnostic:
    return Diagnostic(
        Severity(data["severity"]),
        data["message"],
        data["hint"],
        Urn(data["urn"]) if data["urn"] else None,
        Location(**data["location"]) if data["location"] else None,
        tuple(Frame(Location(**place), "") for place in data["trace"]),
    )


def dump_json(document: Any, *, indented: bool = False) -> bytes:
    """Encode as JSON. Text that isn't valid Unicode is replaced, so that recording it can't fail."""
    try:
        return deep_json.dumps(document, option=orjson.OPT_INDENT_2 if indented else None)
    except orjson.JSONEncodeError:
        return json.dumps(document, ensure_ascii=False, indent=2 if indented else None).encode(
            errors="replace"
        )


def load_json(data: bytes) -> Any:
    """Decode JSON in any Unicode encoding, as an editor or a shell's redirection may have written it."""
    encoding = json.detect_encoding(data)
    return orjson.loads(data if encoding == "utf-8" else data.decode(encoding))


def require_format(document: Mapping[str, Any], newest: int, what: str) -> None:
    """Raise if one of Stackdeck's own files has a newer `format` than this release can read."""
    if document["format"] > newest:
        raise StackdeckError(
            f"{what} was written by a newer Stackdeck (format {document['format']})",
            hint="Upgrade Stackdeck.",
        )


@contextmanager
def reading(what: str, hint: str = "") -> Iterator[None]:
    """Turns a document of the wrong shape into an error that names it."""
    try:
        yield
    except orjson.JSONDecodeError as error:
        raise DamagedError(f"{what} is not valid JSON: {error}", hint=hint) from error
    except KeyError as error:
        raise DamagedError(f"{what} is damaged: the field {error} is missing", hint=hint) from error
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise DamagedError(f"{what} is damaged: {error}", hint=hint) from error


def _read_flag(step: Json, name: str, note: str) -> bool:
    """Read a flag of a step. Files of earlier releases have only a note that starts with `note`."""
    return bool(step[name]) if name in step else any(each.startswith(note) for each in step["notes"])


def _read_urn(text: str) -> Urn:
    urn = Urn(text)
    if not urn.well_formed:
        raise ValueError(f'"{text}" is not a URN')
    return urn


def _read_urns(texts: Iterable[str] | None) -> tuple[Urn, ...]:
    return tuple(map(_read_urn, texts or ()))


def _write_position(location: Location) -> str:
    scheme = _ELSEWHERE if location.path.startswith("/") else _IN_PROJECT
    return f"{scheme}{quote(location.path, errors='replace')}#{location.line or 0}"


def _read_position(text: str) -> Location | None:
    path, _, place = text.removeprefix(_IN_PROJECT).removeprefix(_ELSEWHERE).partition("#")
    line = place.partition(",")[0]
    return Location(unquote(path), int(line) or None) if line.isdigit() else None
