"""A plan: the steps that would bring a stack to what was asked, and everything that they were made from."""

import enum
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from engine.model.diagnostic import Diagnostic, Location
from engine.model.drift import Drift, Unread
from engine.model.git import GitContext
from engine.model.paths import PropertyPath
from engine.model.record import Record
from engine.model.references import StackName
from engine.model.urn import Urn
from engine.model.values import Props, has_secret

BEFORE = "__before"
"""In a preview, the output in which a provider gives what a create will overwrite, in the form of inputs."""
RESOLVED = "__resolved"
"""The input in which a provider notes what it looked up, such as a chart's digest. An update must find the same."""


HIDDEN_NOTE = "hide_diffs hides the changes in "


class Op(enum.StrEnum):
    """The operation of a step. The values are Pulumi's."""

    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"
    IMPORT = "import"
    READ = "read"
    DISCARD = "discard"
    """Forget a resource that was only read."""
    SAME = "same"
    DELETE_REPLACED = "delete-replaced"
    """The other half of a REPLACE step. It appears in an update's events, never in a plan."""


@dataclass(frozen=True, slots=True)
class Dependent:
    """An object that the server deletes along with another: one that it contains, defines or owns."""

    group: str
    kind: str
    id: str
    uid: str
    holds_data: bool = False
    generated: bool = False
    """A controller makes and replaces it, as it does a Deployment's pods."""

    @property
    def identity(self) -> tuple[str, str, str]:
        """The same as `Provider.identity` of a record for this object."""
        return self.group, self.kind, self.id

    @property
    def label(self) -> str:
        return f"{self.kind} {self.id}"


class OldAndNew:
    """A base for what has a resource's old record, its new one, or both."""

    __slots__ = ()
    old: Record | None
    new: Record | None

    @property
    def record(self) -> Record:
        record = self.new or self.old
        assert record is not None
        return record

    @property
    def location(self) -> Location | None:
        return self.new.location if self.new else None


@dataclass(frozen=True, slots=True)
class Step(OldAndNew):
    op: Op
    urn: Urn
    old: Record | None = None
    new: Record | None = None
    declared: Props = field(default_factory=dict)
    """The inputs as the program gave them, before the provider named and completed them."""
    changed: tuple[PropertyPath, ...] = ()
    reasons: tuple[str, ...] = ()
    """What forces a replacement: property paths, or a cause in words."""
    delete_first: bool = False
    """The old object is deleted before the new one is created, and before the program has ended."""
    uncertain: bool = False
    """It depends on a value that is not known yet: "may replace", or for SAME, "undetermined"."""
    holds_data: bool = False
    """Deleting or replacing this loses stored data."""
    notes: tuple[str, ...] = ()
    also_deletes: tuple[Dependent, ...] = ()
    """What the server deletes along with the old object, apart from objects that have a step of their own."""
    spares_object: bool = False
    """A delete, or a step of a `state move`, that changes the state and leaves the object."""
    unchecked: bool = False
    """The preview had no dry run, so `Provider.check_result` has no answer of the server to compare with."""

    @property
    def key(self) -> str:
        """A key that is unique in a plan. The URN isn't: a leftover of a replacement shares it with its successor."""
        leftover = self.op is Op.DELETE and self.old is not None and self.old.pending_delete
        return f"{self.urn}#{self.record.id}" if leftover else self.urn

    @property
    def is_change(self) -> bool:
        return self.op not in (Op.SAME, Op.READ)

    @property
    def is_undetermined(self) -> bool:
        """It is in a chart or manifest that can't be rendered yet. The update asks before it changes it."""
        return self.op is Op.SAME and self.uncertain

    @property
    def edits_state(self) -> bool:
        """The object stays as it is, but its name or a safety option changes in the state."""
        return self.op is Op.SAME and bool(self.notes or self.is_move)

    @property
    def is_move(self) -> bool:
        return self.old is not None and self.old.urn != self.urn

    @property
    def is_notable(self) -> bool:
        """Whether a person has anything to read about it."""
        return self.is_change or self.edits_state or self.is_undetermined

    @property
    def is_destructive(self) -> bool:
        return self.op in (Op.DELETE, Op.REPLACE)

    @property
    def deletes_object(self) -> bool:
        """Whether a real object is deleted, and not only its record."""
        old = self.old
        if old is None or not old.is_physical or old.external or old.retain_on_delete:
            return False
        return self.op in (Op.DELETE, Op.REPLACE, Op.DELETE_REPLACED) and not self.spares_object

    @property
    def is_hidden(self) -> bool:
        """Whether it is a default provider's step, which is neither shown nor counted, as in Pulumi."""
        return self.urn.is_default_provider


def count_steps(steps: Iterable[Step]) -> dict[Op, int]:
    counts = Counter(step.op for step in steps if not step.is_hidden)
    return {op: counts[op] for op in Op if counts[op] and op is not Op.DELETE_REPLACED}


def count_changed_outputs(before: Props, after: Props) -> int:
    both = before.keys() & after.keys()
    return len(before.keys() ^ after.keys()) + sum(before[name] != after[name] for name in both)


class Kind(enum.StrEnum):
    UPDATE = "update"
    DESTROY = "destroy"
    REFRESH = "refresh"
    IMPORT = "resource-import"
    ROLLBACK = "rollback"
    REVERT = "revert"
    """Undo drift, from the inputs in the state."""
    RECOVER = "recover"
    STATE_MOVE = "state-move"
    """Resources left for another stack, or came from one."""


@dataclass(frozen=True, slots=True)
class ImportSpec:
    type: str
    name: str
    id: str


@dataclass(frozen=True, slots=True)
class TerraformImport:
    file: str
    """The absolute path of a Terraform state."""
    out: str = ""
    """The name of the file for the program, if the user has chosen one."""


@dataclass(frozen=True, slots=True)
class Request:
    """What to plan.

    Targets, exclusions and replacements are patterns, in which `*` and `**` are wildcards and `\\*` is a star.
    One that is given as a `Urn` stands for exactly that resource, whatever its name.
    """

    kind: Kind = Kind.UPDATE
    targets: tuple[str, ...] = ()
    target_dependents: bool = False
    excludes: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    refresh: bool = False
    """Read the real objects first, and plan from what is found."""
    read_objects: bool = True
    """Read the objects that are cheap to read, and report their drift. `--refresh=false` turns this off."""
    reverts: tuple[str, ...] = ()
    """Resources to refresh first, so that their steps undo their drift."""
    renames: tuple["Rename", ...] = ()
    """Renames that the user accepted. Each acts as an alias."""
    version: int = 0
    """The update that a rollback returns to."""
    adopt: ImportSpec | None = None
    from_terraform: TerraformImport | None = None

    def __post_init__(self) -> None:
        for name in "targets", "excludes", "replaces", "reverts":
            patterns = (each.pattern if isinstance(each, Urn) else each for each in getattr(self, name))
            object.__setattr__(self, name, tuple(patterns))

    @property
    def is_import(self) -> bool:
        return self.kind is Kind.IMPORT or self.adopt is not None or self.from_terraform is not None


@dataclass(frozen=True, slots=True)
class Rename:
    """A delete and a create that look like one resource under a new name or parent. Its URNs identify it."""

    old: Urn
    new: Urn
    old_parent: Urn | None = field(default=None, compare=False)
    """None for the root."""
    new_parent: Urn | None = field(default=None, compare=False)
    has_custom_parent: bool = field(default=False, compare=False)
    """The parent that it moved under, or else out of, is not a component."""


@dataclass(frozen=True, slots=True)
class Target:
    """Where a provider's resources live."""

    id: str
    """For Kubernetes, the UID of `kube-system`. Empty for a user who may not read that."""
    address: str
    """A digest of the server's address and CA, which is compared where there is no id."""
    label: str
    namespace: str = ""
    """The default namespace, where it comes from the environment and not from the provider's settings."""

    @property
    def is_cluster(self) -> bool:
        """A pin doesn't store its kind. Only a cluster's label has the form `CONTEXT (SERVER)`."""
        return self.label.endswith(")")

    def matches(self, other: "Target") -> bool:
        return self.id == other.id if self.id and other.id else self.address == other.address


@dataclass(frozen=True, slots=True)
class Basis:
    """What a plan was made from. An update starts only while all of it still holds."""

    state: str = ""
    config: str = ""
    sources: Mapping[str, str] = field(default_factory=dict)
    """Each file or folder that the program read, and its digest: empty if it was not there."""
    targets: Mapping[Urn, Target] = field(default_factory=dict)
    """By provider."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """The variables that are set and that change what a provider does."""


@dataclass(frozen=True, slots=True)
class Plan:
    request: Request
    id: str
    seed: str
    """Generated names are derived from it, so the update picks the names that the preview showed."""
    basis: Basis
    steps: tuple[Step, ...]
    """Each after the steps that it needs, deletes last."""
    old_outputs: Props = field(default_factory=dict)
    new_outputs: Props = field(default_factory=dict)
    diagnostics: tuple[Diagnostic, ...] = ()
    renames: tuple[Rename, ...] = ()
    """Renames that are suggested and not yet accepted."""
    seconds: float = 0
    drift: tuple[Drift, ...] = ()
    unread: Unread = field(default_factory=Unread)
    git: GitContext | None = None
    """None outside a Git repository."""
    conditional_on: tuple[StackName, ...] = ()
    """The stacks whose planned outputs it was made with. Such a plan can't be applied."""
    is_saved: bool = False
    """It was read from a file, so another process or machine may have made it."""
    is_guarded: bool = False
    """The stack was guarded when the plan was made."""
    failed_steps: tuple[Step, ...] = ()
    """The steps that failed, as far as they were decided."""

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        """The plan's errors. A plan that has any is incomplete and can't be applied."""
        return tuple(diagnostic for diagnostic in self.diagnostics if diagnostic.is_error)

    @property
    def counts(self) -> dict[Op, int]:
        return count_steps(self.steps)

    @property
    def changes(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.is_change and not step.is_hidden)

    @property
    def has_changes(self) -> bool:
        """Whether any resource or export would change."""
        return bool(self.changes) or self.old_outputs != self.new_outputs

    @property
    def has_work(self) -> bool:
        """Whether applying it would change anything that a user can see, if only in the state."""
        return self.has_changes or any(step.edits_state for step in self.steps)

    @property
    def remaining_drift(self) -> tuple[Drift, ...]:
        """The drift that is still there once the plan has been applied."""
        return tuple(each for each in self.drift if not each.reverted)

    @property
    def has_secrets(self) -> bool:
        records = (record for step in self.steps for record in (step.old, step.new) if record)
        drifted = [[each.recorded, each.live] for drift in self.drift for each in drift.fields]
        values = (
            value for each in records for value in (each.inputs, each.outputs, each.replacement_trigger)
        )
        # The old and the new record of an unchanged resource share their outputs.
        distinct = {id(value): value for value in values}
        return has_secret([self.new_outputs, drifted]) or any(map(has_secret, distinct.values()))
