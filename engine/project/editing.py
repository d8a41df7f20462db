"""Changes to a stack's config file, written only if the file reads back as intended."""

import codecs
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path, value_at, with_value
from engine.model.values import ABSENT, Props, Secret, Value, has_secret, is_secure, map_leaves
from engine.project.document import read_source
from engine.project.keys import assign, check_not_secure, key_path, typed
from engine.project.project import Project
from engine.project.scalars import Ambiguous
from engine.project.splicing import rewrite
from engine.project.stackfile import StackFile, parse_stack_file
from engine.secrets.passphrase import salt_of
from engine.secrets.provider import CLOUD, Cipher, SecretsProvider, Vault, uses_key_service
from engine.secrets.service import SERVICE
from engine.support.files import exclusive, make_folder, remove_drafts, write_atomically


def set_config(
    project: Project, stack: str, key: str, value: str, *, path: bool = False, vault: Vault | None = None
) -> None:
    """Set one value; with a `vault`, as a secret."""
    _check_text(key, value)
    where = key_path(key, project.name, path=path)
    if not vault and any(each.secret and each.path == where for each in project.declarations):
        raise StackdeckError(f"{project.file.name} declares `{key}` a secret", hint="Set it with --secret.")
    # Before the file is read, since asking for the passphrase can take any time.
    is_new = vault is not None and vault.provider is None
    cipher = vault and vault.cipher
    with _editing(project, stack) as draft:
        stored: Value = typed(value, project.runtime) if len(where) > 1 else value
        if vault and cipher:
            if is_new and draft.content.key:
                # Another command has given the file its first salt in the meantime.
                cipher = vault.keyring.open(draft.content.key)
            draft, stored = draft.with_secrets_provider(cipher.provider), {"secure": cipher.encrypt(value)}
        draft.with_value(where, stored).save()


def override_config(project: Project, stack: str, values: Mapping[str, Value]) -> None:
    """Set whole values of any shape, as the file would hold them."""
    for key, value in values.items():
        with _editing(project, stack) as draft:
            draft.with_value(key_path(key, project.name, path=False), value).save()


def remove_config(project: Project, stack: str, key: str, *, path: bool = False) -> None:
    """Remove one value from the stack's file. As in Pulumi, a missing one is not an error."""
    with _editing(project, stack) as draft:
        changed = draft.without(key_path(key, project.name, path=path))
        if changed is not draft:
            changed.save()


def write_config(
    project: Project, stack: str, changes: Mapping[PropertyPath, Value], vault: Vault, inherited: Props
) -> None:
    """Make all of `changes` in one write. ABSENT removes a value, and each `Secret` is encrypted.

    `inherited` are the values from the project's file. One is written whole before a part of it is changed, since
    that part would otherwise hide the rest.
    """
    # Before the file is read, since asking for the passphrase can take any time.
    is_new = vault.provider is None
    cipher = vault.cipher if has_secret(list(changes.values())) else None

    def encrypted(leaf: Value) -> Value:
        return {"secure": cipher.encrypt(leaf.value)} if cipher and isinstance(leaf, Secret) else leaf

    with _editing(project, stack) as original:
        draft = original
        if cipher:
            if is_new and draft.content.key:
                cipher = vault.keyring.open(draft.content.key)
            draft = draft.with_secrets_provider(cipher.provider)
        for key in dict.fromkeys(str(path[0]) for path in changes if len(path) > 1):
            if key in inherited and key not in draft.content.spellings:
                draft = draft.with_value((key,), inherited[key])
        paths = sorted(changes, key=lambda path: [(isinstance(part, str), part) for part in path])
        for path in paths:
            if changes[path] is not ABSENT:
                draft = draft.with_value(path, map_leaves(changes[path], encrypted))
        # Later list entries first, so that removing one doesn't shift those still to come.
        for path in reversed(paths):
            if changes[path] is ABSENT:
                draft = draft.without(path)
        if draft.source != original.source:
            draft.save()


def set_secrets_provider(project: Project, stack: str, provider: SecretsProvider) -> None:
    """Give a stack's file its first key."""
    with _editing(project, stack) as draft:
        draft.with_secrets_provider(provider).save()


@contextmanager
def reencrypting_config(
    project: Project, stack: str, decrypt: Callable[[SecretsProvider | None, str], str], cipher: Cipher
) -> Iterator[Callable[[], None]]:
    """Encrypt the file's secrets with `cipher`, and give the function that saves it. Other edits wait meanwhile."""
    with _editing(project, stack) as draft:
        old = draft.content.key
        for path, text in list(_ciphertexts(draft.config, ("config",))):
            draft = draft.changed(path, with_value(draft.data, path, cipher.encrypt(decrypt(old, text))))
        yield draft.with_key_lines(cipher.provider).save


def _ciphertexts(value: Value, path: PropertyPath) -> Iterator[tuple[PropertyPath, str]]:
    if is_secure(value):
        yield (*path, "secure"), value["secure"]
    elif isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _ciphertexts(item, (*path, part))


@contextmanager
def _editing(project: Project, stack: str) -> Iterator["_Draft"]:
    """Open the stack's file under a lock, so no edit is lost. It locks the folder, since edits replace the file."""
    file = project.stack_file(stack)
    try:
        make_folder(folder := file.resolve().parent)
        with exclusive(folder):
            remove_drafts(file)
            yield _Draft.open(project, stack)
    except OSError as error:
        raise StackdeckError(
            f"the file can't be written: {error.strerror}",
            hint="Check its folder's permissions and space.",
            location=Location(project.label(file)),
        ) from None


@dataclass(frozen=True)
class _Draft:
    project: Project
    file: Path
    source: bytes
    content: StackFile

    @classmethod
    def open(cls, project: Project, stack: str) -> "_Draft":
        file = project.stack_file(stack)
        source = read_source(file, project.label(file))
        return cls(project, file, source, parse_stack_file(source, project.label(file), project.name))

    @property
    def data(self) -> Props:
        return self.content.top.data or {}

    @property
    def config(self) -> Props:
        return self.data.get("config") or {}

    def spelled(self, where: PropertyPath) -> PropertyPath:
        return (self.content.spellings.get(str(where[0]), where[0]), *where[1:])

    def with_value(self, path: PropertyPath, value: Value) -> "_Draft":
        where = self.spelled(path)
        return self.changed(("config", *where), self.data | {"config": assign(self.config, where, value)})

    def without(self, path: PropertyPath) -> "_Draft":
        where = self.spelled(path)
        if value_at(self.config, where) is ABSENT or is_secure(value_at(self.config, where[:-1])):
            return self
        config = with_value(self.config, where, ABSENT)
        check_not_secure(value_at(config, where[:-1]), where[:-1])
        return self.changed(("config", *where), self.data | {"config": config})

    def with_secrets_provider(self, provider: SecretsProvider) -> "_Draft":
        if self.content.secrets_provider == (None if provider.type == SERVICE else provider):
            return self
        if self.content.key:
            line = "encryptedkey" if self.content.key.type == CLOUD else "encryptionsalt"
            raise self.content.top.fields[line][0].error(
                f"the file already has another `{line}`",
                "Use its passphrase or key, or remove that line together with the secrets made with it.",
            )
        return self.with_key_lines(provider)

    def with_key_lines(self, provider: SecretsProvider) -> "_Draft":
        """Name `provider` and no other. The lines change in an order in which each draft is a valid file."""
        lines: Props
        if provider.type == CLOUD:
            url, key = provider.state["url"], provider.state["encryptedkey"]
            lines = {"secretsprovider": url, "encryptedkey": key, "encryptionsalt": ABSENT}
        else:
            lines = {"encryptionsalt": salt_of(provider)}
            if uses_key_service(self.content.secrets_provider):
                lines |= {"encryptedkey": ABSENT, "secretsprovider": ABSENT}
        draft = self
        for name, value in lines.items():
            if draft.data.get(name, ABSENT) != value:
                draft = draft.changed((name,), with_value(draft.data, (name,), value))
        return draft

    def changed(self, path: PropertyPath, wanted: Props) -> "_Draft":
        """Return a draft that parses as `wanted`, which must differ from this one only at `path`."""
        label = self.project.label(self.file)
        try:
            text = self.source.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise self._error("only a file in UTF-8 can be edited", "Save it as UTF-8.") from None
        mark = codecs.BOM_UTF8 if self.source.startswith(codecs.BOM_UTF8) else b""
        source = mark + rewrite(text, label, path, wanted).encode()
        reason = ""
        try:
            content = parse_stack_file(source, label, self.project.name)
            if _same(content.top.data, wanted):
                return _Draft(self.project, self.file, source, content)
        except StackdeckError as error:
            reason = f" ({error.diagnostic.message})"
        raise self._error(
            f"`{format_path(path)}` can't be changed without harm to the rest of the file{reason}",
            "Make the change in an editor. Nothing was written.",
        )

    def save(self) -> None:
        write_atomically(self.file, self.source)

    def _error(self, message: str, hint: str) -> StackdeckError:
        return StackdeckError(message, hint=hint, location=Location(self.project.label(self.file)))


def _same(one: Value, other: Value) -> bool:
    """Equality in which `true` is not `1`."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    # A number that was just written as `1.0` or with 17 digits reads back as `Ambiguous`.
    if isinstance(one, Ambiguous) and not isinstance(other, Ambiguous):
        one = one.number
    return type(one) is type(other) and bool(one == other)


def _check_text(key: str, value: str) -> None:
    try:
        (key + value).encode()
    except UnicodeEncodeError:
        raise StackdeckError("config must be UTF-8 text", hint="Encode binary data in base64.") from None
