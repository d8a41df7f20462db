"""`preview --ref`: the project as another commit has it, in a temporary folder."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError, StalePlanError
from engine.model.git import Checkout, GitContext, short_id
from engine.model.plan import Plan, Step
from engine.model.values import Value, is_asset, unwrap
from engine.programs.python.interpreter import find_interpreter
from engine.programs.runner import Program
from engine.project.commit_copy import copy_commit, repository_root, resolve_commit
from engine.project.git_queries import query_text
from engine.project.project import PROJECT_FILES, Project, load_project
from engine.project.untracked import add_untracked
from engine.support.sources import is_code, project_path
from engine.support.toolchains import entry_file


@dataclass(frozen=True, slots=True)
class ProjectAtRef:
    ref: str
    commit: str
    project: Project
    """In the copy."""
    working_root: Path
    """The project's folder in the working tree."""
    repository: Path
    temporary: Path
    """The folder that holds the copy."""

    def context(self, found: GitContext | None) -> GitContext:
        """Correct the copy's context, in which the links to the working tree count as changed files."""
        checkout = Checkout("", self.commit)
        return replace(found or GitContext(checkout), checkout=checkout, ref=self.ref)

    def portable_sources(self, sources: dict[str, str]) -> dict[str, str]:
        """Name the files outside the copy as a preview in the working tree would."""
        return {
            project_path(outside, self.working_root) if (outside := self._outside(path)) else path: digest
            for path, digest in sources.items()
        }

    def warnings(self, sources: dict[str, str], steps: tuple[Step, ...]) -> list[Diagnostic]:
        """Say where the plan may differ from the one that a checkout of the commit would give. It blocks."""
        found = []
        if tracked := self._tracked_in_working_tree(sources):
            others = f" and {len(tracked) - 1} more" if len(tracked) > 1 else ""
            found.append(
                Diagnostic(
                    Severity.WARNING,
                    f"the program read {tracked[0]}{others} from the working tree, and not from {self.ref}",
                    "A package that is installed with `pip install -e` does that. Check out the commit to plan it.",
                )
            )
        return found + [
            Diagnostic(
                Severity.WARNING,
                "an input holds the path of the temporary folder that --ref runs the program in",
                "Use a path that is relative to the project.",
                step.urn,
                step.location,
            )
            for step in filter(self._names_copy, steps)
        ]

    def require_portable(self, plan: Plan) -> None:
        if step := next(filter(self._names_copy, plan.steps), None):
            raise StackdeckError(
                "--save-plan can't be used with --ref, since an input holds the program's absolute path",
                hint="Use a path that is relative to the project, or check out the commit.",
                urn=step.urn,
                location=step.location,
            )

    def _outside(self, source: str) -> str:
        """Return the absolute path of a source that is outside the copy. Empty for any other."""
        path = os.path.normpath(self.project.root / source)
        return "" if Path(path).is_relative_to(self.temporary) else path + "/" * source.endswith("/")

    def _tracked_in_working_tree(self, sources: dict[str, str]) -> list[str]:
        outside = (Path(path).resolve() for each in sources if is_code(path := self._outside(each)))
        paths = [f":(literal){each}" for each in outside if each.is_relative_to(self.repository)]
        return query_text(self.repository, "ls-files", "--", *paths).splitlines() if paths else []

    def _names_copy(self, step: Step) -> bool:
        return step.is_change and step.new is not None and _holds(step.new.inputs, str(self.temporary))


def _holds(value: Value, text: str) -> bool:
    """Whether `text` is in a string of `value`. An asset doesn't count, since it is compared by its hash."""
    value = unwrap(value)
    if isinstance(value, dict):
        return not is_asset(value) and any(_holds(each, text) for each in value.values())
    if isinstance(value, list):
        return any(_holds(each, text) for each in value)
    return isinstance(value, str) and text in value


@contextmanager
def project_at_ref(working: Project, ref: str) -> Iterator[ProjectAtRef]:
    """Copy the repository at `ref` for the duration of the block. Entering and leaving it block."""
    repository = repository_root(working.root)
    commit = resolve_commit(repository, ref)
    folder = working.root.resolve().relative_to(repository)
    with tempfile.TemporaryDirectory(prefix="stackdeck-ref-", ignore_cleanup_errors=True) as name:
        temporary = Path(name).resolve()
        # At the same depth and under the same name, so that no relative path leads out of the temporary folder.
        copy = temporary / repository.relative_to(repository.anchor)
        copy_commit(repository, commit, copy)
        if not any((copy / folder / each).is_file() for each in PROJECT_FILES):
            raise StackdeckError(
                f"{ref} has no {folder / working.file.name}",
                hint="The project is newer than that commit, or was in another folder.",
            )
        project = load_project(copy / folder)
        if project.name != working.name:
            raise StackdeckError(
                f'in {ref} the project is named "{project.name}", and not "{working.name}"',
                hint="Its stacks are not this project's. Check out that commit to plan it.",
            )
        _require_committed_program(project, ref, add_untracked(repository, copy))
        _link_external_packages(project, working, repository, temporary)
        yield ProjectAtRef(ref, commit, project, working.root, repository, temporary)


def _require_committed_program(project: Project, ref: str, untracked: list[Path]) -> None:
    """Refuse a program that was built from the working tree, whose plan would pass for the commit's."""
    built = project.runtime_options.get("binary")
    entry = entry_file(project.runtime, project.main)
    if built or any(entry.is_relative_to(each) for each in untracked):
        raise StackdeckError(
            f"--ref can't be used with the prebuilt program {built or project.label(entry)}",
            hint=f"Check out {ref}, and build it there.",
        )


def _link_external_packages(project: Project, working: Project, repository: Path, temporary: Path) -> None:
    """Link the packages that are installed outside the repository, where the program will look for them."""
    wanted = [each / "node_modules" for each in repository.parents]
    if named := project.runtime_options.get("virtualenv"):
        wanted.append(Path(os.path.normpath(working.root.resolve() / str(named))))
    links = {temporary / each.relative_to(each.anchor): each for each in wanted}
    if working.runtime_options.get("toolchain") == "poetry":
        # Poetry finds its environment by the project's path, unless the project has a .venv.
        program = Program(working.name, working.root, working.main, working.runtime, working.runtime_options)
        links[project.root / ".venv"] = find_interpreter(program).parents[1]
    for link, folder in links.items():
        if folder.is_dir() and not os.path.lexists(link) and link.parent.resolve().is_relative_to(temporary):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(folder)


def require_planned_commit(plan: Plan, folder: Path) -> None:
    """Refuse a plan that was made with `--ref`, unless `folder` is in a checkout of that commit. It blocks."""
    if plan.git is None or not plan.git.ref:
        return
    planned, head = plan.git.checkout.commit, query_text(folder, "rev-parse", "--verify", "--quiet", "HEAD")
    if head != planned:
        here = f"HEAD is {short_id(head)}" if head else "this is not a checkout of it"
        raise StalePlanError(
            f"the plan was made with --ref from commit {short_id(planned)}, and {here}",
            hint="Nothing was changed. Check out that commit, or preview again.",
        )
