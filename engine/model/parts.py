"""The objects inside one resource, such as those of a Helm release. They are shown, and have no steps of their own.

A provider lists them in the output `PARTS`, which may be UNKNOWN in a preview.
"""

from dataclasses import dataclass
from typing import Final

from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props

PARTS: Final = "__parts"
PARTS_BEFORE: Final = "__partsBefore"
"""In a preview, the output with the parts as they were found, which then stand in for the old record's."""


@dataclass(frozen=True, slots=True)
class Part:
    type: str
    id: str
    body: Props
    holds_data: bool = False
    unmanaged: bool = False
    """It is created, but never updated or deleted, like a Helm hook."""
    note: str = ""

    def as_value(self) -> Props:
        extras = {"holdsData": self.holds_data, "unmanaged": self.unmanaged, "note": self.note}
        return {"type": self.type, "id": self.id, "body": self.body} | {k: v for k, v in extras.items() if v}

    def as_record(self, whole: Record) -> Record:
        urn = Urn.of(whole.urn.stack, whole.urn.project, self.type, f"{whole.urn.name}:{self.id}", whole.urn)
        return Record(
            urn, True, self.id, self.body, parent=whole.urn, location=whole.location, extra={PARTS: True}
        )


def parts_of(record: Record | None, output: str = PARTS) -> list[Part]:
    listed = record.outputs.get(output) if record else None
    return [
        Part(
            each["type"],
            each["id"],
            each["body"],
            each.get("holdsData", False),
            each.get("unmanaged", False),
            each.get("note", ""),
        )
        for each in (listed if isinstance(listed, list) else ())
    ]


def parts_before(old: Record | None, new: Record | None) -> list[Part]:
    return parts_of(new, PARTS_BEFORE) if new and PARTS_BEFORE in new.outputs else parts_of(old)


def is_part(record: Record) -> bool:
    return PARTS in record.extra
