"""Records what each binary was built from, so that any later run, in any process, can reuse it. All of it blocks.

A record is written last, and only if no input was written during the build. It counts while its binary is untouched.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from engine.programs.compiled import builds_of
from engine.programs.go.packages import Listing, stamps
from engine.programs.runner import Program

_RECORD = "build-1.json"


@dataclass(frozen=True, slots=True)
class BuildInputs:
    """The state of a build's files at one moment."""

    listing: Listing
    layout: str
    digests: dict[str, str]
    stamps: list[str]
    """These also show a file that was changed and then changed back."""

    @classmethod
    def read(cls, listing: Listing, folder: Path) -> Self:
        layout, digests = listing.layout(), listing.inputs(folder)
        return cls(listing, layout, digests, stamps([*digests, *(each["Dir"] for each in listing.own)]))


@dataclass(frozen=True, slots=True)
class RecordedBuild:
    folder: Path
    listing: Listing
    layout: str
    digests: dict[str, str]
    binary: str
    stamp: str

    def fits(self, inputs: BuildInputs) -> bool:
        is_untouched = stamps([self.binary]) == [self.stamp]
        return (self.layout, self.digests) == (inputs.layout, inputs.digests) and is_untouched


def record_build(folder: Path, settings: str, inputs: BuildInputs, binary: Path) -> None:
    """Write the record, if there is room. One that is cut short doesn't parse, and so is ignored."""
    listing, [stamp] = inputs.listing, stamps([str(binary)])
    fields = {"layout": inputs.layout, "digests": inputs.digests, "binary": str(binary), "stamp": stamp}
    with suppress(OSError):
        (folder / _RECORD).write_text(
            json.dumps([settings, [listing.own, listing.manifests, listing.dependencies], fields])
        )


def recorded_builds(program: Program, settings: str) -> list[RecordedBuild]:
    """Return the builds that were made with these settings, the newest first."""
    found = []
    for path in builds_of(program).glob(f"*/{_RECORD}"):
        with suppress(OSError, ValueError, TypeError):
            made_with, listing, fields = json.loads(path.read_bytes())
            if made_with == settings:
                found.append((path.stat().st_mtime, RecordedBuild(path.parent, Listing(*listing), **fields)))
    return [build for _, build in sorted(found, key=lambda each: -each[0])]


def inputs_as_last_listed(builds: Sequence[RecordedBuild], folder: Path) -> BuildInputs | None:
    """Read the inputs without `go list`, if it would print what it did for the newest build."""
    inputs = BuildInputs.read(builds[0].listing, folder) if builds else None
    return inputs if inputs and inputs.layout == builds[0].layout else None
