"""Which stacks read a stack's outputs, and which outputs they read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final

from engine.model.paths import PropertyPath
from engine.model.plan import Step
from engine.model.record import Record
from engine.model.references import STACK_REFERENCE, StackName

OUTPUTS_READ: Final = "outputsRead"
"""The key in a reference's `Record.extra` for the names that the program asked it for. Absent if it didn't say."""


def names_read(reference: Record) -> frozenset[str] | None:
    """Return the outputs that a program read through a reference. None if it may have read any."""
    names = reference.extra.get(OUTPUTS_READ)
    is_valid = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return frozenset(names or ()) if is_valid else None


def with_names_read(reference: Record, names: Collection[str] | None) -> Record:
    extra = {key: value for key, value in reference.extra.items() if key != OUTPUTS_READ}
    return replace(reference, extra=extra if names is None else extra | {OUTPUTS_READ: sorted(names)})


def all_names(groups: Iterable[frozenset[str] | None]) -> frozenset[str] | None:
    """Return the union of the groups, in which None stands for any name."""
    union: frozenset[str] = frozenset()
    for names in groups:
        if names is None:
            return None
        union |= names
    return union


def outputs_read(steps: Iterable[Step]) -> dict[StackName, frozenset[str] | None]:
    """Return the stacks that a plan's program refers to, each with the outputs that it reads, or None for any."""
    found: dict[StackName, frozenset[str] | None] = {}
    for step in steps:
        is_reference = step.new is not None and step.urn.type == STACK_REFERENCE and step.record.id
        if is_reference and (name := StackName.referenced(step.record.id, step.urn.project)):
            found[name] = all_names([found.get(name, frozenset()), names_read(step.record)])
    return found


@dataclass(frozen=True, slots=True)
class Reader:
    """A stack whose state has a `StackReference` to another."""

    stack: StackName
    names: frozenset[str] | None
    """The outputs that its program asked for at its last update. None if its state doesn't say."""
    held: frozenset[PropertyPath] = frozenset()
    """The places in the outputs whose values are in the inputs of a resource that depends on the reference."""

    def may_read(self, path: PropertyPath) -> bool:
        return self.names is None or path[0] in self.names

    def reads(self, path: PropertyPath) -> bool:
        """Whether it is known to read an output, or a place inside one."""
        if self.names is not None and len(path) == 1:
            return path[0] in self.names
        return self.may_read(path) and any(each[: len(path)] == path for each in self.held)


@dataclass(frozen=True, slots=True)
class Readers:
    """The stacks of a store that refer to one stack."""

    stacks: tuple[Reader, ...] = ()
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """The stacks whose state couldn't be read, each with the reason."""
    listing_error: str = ""
    """Why the store's stacks couldn't be listed. Nothing is known then."""

    def without(self, ignored: Collection[StackName]) -> "Readers":
        return replace(self, stacks=tuple(each for each in self.stacks if each.stack not in ignored))

    def of(self, path: PropertyPath) -> tuple[list[StackName], list[StackName]]:
        """Return the stacks that read a place in the outputs, and the others that may."""
        possible = [each for each in self.stacks if each.may_read(path)]
        return (
            [each.stack for each in possible if each.reads(path)],
            [each.stack for each in possible if not each.reads(path)],
        )

    def clause(self, path: PropertyPath) -> str:
        """`apps/dev reads and data/dev may read`. Empty if no stack may read it."""
        certain, possible = self.of(path)
        parts = [f"{_listed(certain)} {_read(certain)}"] if certain else []
        return " and ".join([*parts, *([f"{_listed(possible)} may read"] if possible else [])])

    def removal_warnings(self) -> list[str]:
        """What to say before the whole stack is destroyed or removed."""
        lines = [f"{each.stack} still reads this stack{_which(each)}" for each in self.stacks]
        return lines + self.unreadable_warnings()

    def unreadable_warnings(self) -> list[str]:
        if self.listing_error:
            return [f"it is not known which stacks read this one: {self.listing_error}"]
        return [
            f"it is not known whether {name} reads this stack: {why}" for name, why in self.unreadable.items()
        ]


def _which(reader: Reader) -> str:
    if reader.names is not None:
        return f": {', '.join(sorted(reader.names))}" if reader.names else ", but none of its outputs"
    held = sorted({str(path[0]) for path in reader.held})
    return f": {', '.join(held)}, and it may read other outputs" if held else ", and may read any output"


def _listed(stacks: Sequence[StackName]) -> str:
    *others, last = map(str, stacks)
    return f"{', '.join(others)} and {last}" if others else last


def _read(stacks: Sequence[StackName]) -> str:
    return "reads" if len(stacks) == 1 else "read"
