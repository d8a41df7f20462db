"""Files of the repository that a run's source lacks, and whether a plan would act on their absence.

Flux leaves images, archives and CI files out of an artifact by default, and says nothing of it. Neither Flux nor our
own clone fetches submodules or Git LFS content. A program that reads a folder then sees fewer files than it does in a
full checkout, and would delete what it made from the others.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from engine.gitops.messages import has_patterns
from engine.gitops.plans import first_few
from engine.model.errors import StackdeckError
from engine.model.paths import value_at
from engine.model.plan import Op, Plan, Step
from engine.model.values import ABSENT, ARCHIVE_SIGNATURE, Value, is_asset, reveal, signature
from engine.planning.parts import with_parts

# The defaults of Flux's package sourceignore.
_EXCLUDED = re.compile(
    r"\.(?:jpg|jpeg|gif|png|wmv|flv|tar\.gz|zip)$"
    r"|(?:^|/)(?:\.github|\.circleci)/"
    r"|(?:^|/)(?:(?:\.travis|\.gitlab-ci|appveyor|\.drone|codeship-services|codeship-steps|\.goreleaser)\.yml"
    r"|(?:cloudbuild|\.sops|\.flux)\.yaml)$"
)
# How a PNG, a JPEG, a GIF and a zip file begin in base64.
_EXCLUDED_CONTENT = ("iVBORw0KGgo", "/9j/", "R0lGOD", "UEsDB")
_WORD = re.compile(r"[^\s'\"`,()]+")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"
_PUSHING = "`flux push artifact` leaves them out too, unless it is given --ignore-paths."

_MAX_PATH_LENGTH = 1024


@dataclass(frozen=True, slots=True)
class OmittedFiles:
    root: Path
    """The top of the source."""
    empty_folders: tuple[Path, ...] = ()
    """Git has no empty folder, so each is a submodule or has had all of its files left out."""
    excluded_by: str = ""
    """The Flux source, if its default exclusions apply."""

    def require_complete(self, plan: Plan, project: Path, *, is_first: bool) -> None:
        """Raise if the plan, or its failure, is caused by a missing file. Blocks.

        `is_first` says that this Stack has not yet matched the state, which a full checkout may have written.
        """
        if not plan.errors and not plan.has_work:
            return
        read = [Path(os.path.normpath(project / name)) for name in plan.basis.sources]
        if pointers := [path for path in read if path.is_relative_to(self.root) and _is_lfs_pointer(path)]:
            raise StackdeckError(
                f"files are missing from its source, which has only Git LFS pointers: {self._listed(pointers)}",
                hint="Commit them without Git LFS. Nothing was changed.",
            )
        if empty := [each for each in self.empty_folders if any(path.is_relative_to(each) for path in read)]:
            raise self._missing(f"the program reads {self._listed(empty)}, which came with no file in it")
        if self.excluded_by and (cause := next(self._evidence(plan, is_first=is_first), "")):
            raise self._missing(cause)

    def _evidence(self, plan: Plan, *, is_first: bool) -> Iterator[str]:
        for error in plan.errors:
            if any(_names_excluded_file(word.rstrip(":.")) for word in _WORD.findall(error.headline)):
                yield error.headline
        steps = [step for step in with_parts(plan.steps) if step.is_change and not step.is_hidden]
        if lost := [name for step in steps for name in _lost_files(step)]:
            yield f"the plan would delete what was made from {first_few(set(lost))}"
        if is_first and any(name.endswith("/") for name in plan.basis.sources):
            for step in filter(_may_lose_files, steps):
                yield f"the program reads a folder, and the plan would {step.op} {step.urn.label}"

    def _missing(self, cause: str) -> StackdeckError:
        submodules = "A submodule needs a GitRepository of Flux's with spec.recurseSubmodules."
        if not self.excluded_by:
            hint = f"Submodules are not fetched. {submodules}"
        else:
            hint = (
                "By default Flux leaves out *.png, *.jpg, *.jpeg, *.gif, *.wmv, *.flv, *.zip, *.tar.gz and CI files. "
                f'To include them, or if none is missing, set spec.ignore of the {self.excluded_by} to ".git/". '
                + (submodules if self.excluded_by.startswith("Git") else _PUSHING)
            )
        return StackdeckError(
            f"files are missing from its source: {cause}", hint=f"{hint} Nothing was changed."
        )

    def _listed(self, paths: list[Path]) -> str:
        return first_few({str(path.relative_to(self.root)) for path in paths})


def find_omissions(root: Path, filtering_source: str = "", *, is_artifact: bool) -> OmittedFiles:
    """Find what the source lacks. Blocks.

    `filtering_source` names a Flux source whose own spec doesn't turn the default exclusions off.
    """
    empty, is_filtered = [], bool(filtering_source)
    for folder, folders, files in os.walk(root):
        if not folders and not files:
            empty.append(Path(folder))
        if ".git" in folders:
            folders.remove(".git")
        for path in (Path(folder, name) for name in files if is_filtered):
            if _EXCLUDED.search(path.relative_to(root).as_posix()) or (
                path.name == ".sourceignore" and has_patterns(path.read_text(errors="replace"))
            ):
                is_filtered = False
    if is_artifact and not is_filtered:
        # The user has chosen what it leaves out.
        return OmittedFiles(root)
    return OmittedFiles(root, tuple(sorted(empty)), filtering_source)


def _lost_files(step: Step) -> Iterator[str]:
    """Yield the files of an excluded type that are in the step's old inputs and have no successor in the new ones."""
    if step.old is None or step.old.pending_delete or step.spares_object:
        return
    old, new = reveal(step.old.inputs), reveal(step.new.inputs) if step.new else {}
    if step.op is Op.DELETE:
        gone: Value = [step.urn.name, old]
    else:
        # A list's later items move up when one is removed.
        shorter = {path[:at] for path in step.changed for at, key in enumerate(path) if isinstance(key, int)}
        paths = [path for path in step.changed if value_at(new, path) is ABSENT]
        gone = [{str(path[-1]): value_at(old, path)} for path in paths]
        gone += [value_at(old, each) for each in shorter if any(path[: len(each)] == each for path in paths)]
        gone += [value_at(old, path) for path in step.changed if is_asset(value_at(old, path))]
    kept = set(_texts(new))
    lost = [text for text in _texts(gone) if text not in kept]
    names = [text.rpartition("/")[2] for text in lost if _names_excluded_file(text)]
    yield from names
    if not names and any(text.startswith(_EXCLUDED_CONTENT) for text in lost):
        yield f"an image or an archive in {step.urn.label}"


def _may_lose_files(step: Step) -> bool:
    """Whether the step may drop unnamed files: an archive has only a hash, and a resource need not name its file."""
    if step.old is None or not step.old.is_physical or step.old.pending_delete or step.spares_object:
        return False
    old = reveal(step.old.inputs)
    return step.op is Op.DELETE or any(
        signature(value_at(old, path)) == ARCHIVE_SIGNATURE for path in step.changed
    )


def _texts(value: Value) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value


def _names_excluded_file(text: str) -> bool:
    is_path = len(text) <= _MAX_PATH_LENGTH and "\n" not in text and "://" not in text.removeprefix("file://")
    return is_path and _EXCLUDED.search(text) is not None


def _is_lfs_pointer(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_LFS_POINTER)) == _LFS_POINTER
