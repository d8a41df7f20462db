"""Finding and reading Pulumi.yaml."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import NoProjectError, StackdeckError
from engine.project.declarations import ConfigDeclaration, read_declarations
from engine.project.document import YamlNode, parse, read_source
from engine.project.local_plugins import read_local_plugins

# In the order in which Pulumi looks for them.
PROJECT_FILES = ("Pulumi.json", "Pulumi.yaml", "Pulumi.yml")

# Names become files and folders of the state, so `.` and `..` are ruled out too.
_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9_.-]{1,100}")
_NAME_RULE = "Use 1 to 100 letters, digits, hyphens, underscores and periods."


@dataclass(frozen=True)
class Project:
    name: str
    root: Path
    file: Path
    description: str
    runtime: str
    runtime_options: Mapping[str, Any]
    main: Path
    """The program's file or folder, absolute."""
    backend_url: str
    """As written in the file, or empty. `login.backend_url` gives the one in effect."""
    always_refresh: bool = False
    declarations: tuple[ConfigDeclaration, ...] = ()
    stack_config_dir: str = ""
    config_file: Path | None = None
    """Given with `--config-file`, in the place of the stack's own file."""
    local_plugins: Mapping[str, Path] = field(default_factory=dict)

    @property
    def program_folder(self) -> Path:
        """Where the program runs, and so where its relative paths start."""
        return self.main if self.main.is_dir() else self.main.parent

    def stack_file(self, stack: str) -> Path:
        """The stack's file, or the one to create, which takes the project file's extension."""
        stack = without_organization(stack)
        paths = [self._stack_folder / f"Pulumi.{stack}{end}" for end in (self.file.suffix, ".yaml", ".yml")]
        return self.config_file or next(filter(os.path.exists, paths), paths[0])

    def configured_stacks(self) -> list[str]:
        """The stacks that have a file."""
        files = (file for file in self._stack_folder.glob("Pulumi.*.*") if file.suffix in (".yaml", ".yml"))
        return sorted(filter(_NAME.fullmatch, {file.stem.removeprefix("Pulumi.") for file in files}))

    def label(self, file: Path) -> str:
        """A file's name in messages."""
        return str(file.relative_to(self.root) if file.is_relative_to(self.root) else file)

    @property
    def _stack_folder(self) -> Path:
        return Path(os.path.normpath(self.root / self.stack_config_dir))


def load_project(start: Path) -> Project:
    """The project in `start`, or in the nearest folder above it."""
    start = Path(os.path.normpath(start.absolute()))
    # A mistyped folder must not select the project above it.
    folders = (start, *start.parents) if os.path.exists(start) else ()  # noqa: PTH110 (never raises)
    file = next(filter(os.path.isfile, (each / name for each in folders for name in PROJECT_FILES)), None)
    if file is None:
        raise NoProjectError(
            f"there is no Pulumi.yaml in {start} or above it" if folders else f"there is no folder {start}",
            hint="Start a project with `stackdeck new kubernetes-python`, or try `stackdeck demo`.",
        )
    if file.suffix == ".json":
        raise StackdeckError(
            "a project file in JSON is not supported",
            hint="Rename it and the stack files to .yaml; their content can stay as it is.",
            location=Location(file.name),
        )
    return _project(file, parse(read_source(file, file.name), file.name))


def check_stack_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise StackdeckError(f"{name!r} can't be a stack's name", hint=_NAME_RULE)


def without_organization(name: str) -> str:
    """Check a name such as `dev` or `acme/dev`, and return its last part."""
    organization, _, stack = name.partition("/")
    if _NAME.fullmatch(organization) and _NAME.fullmatch(stack):
        return stack
    check_stack_name(name)
    return name


def check_project_name(name: str, location: Location | None = None) -> None:
    if not _NAME.fullmatch(name):
        raise StackdeckError(f"{name!r} can't be a project's name", hint=_NAME_RULE, location=location)


def _project(file: Path, top: YamlNode) -> Project:
    name = top.child("name", str, "my-project")
    if name is None:
        raise top.error("the project has no `name`", "Add a line like `name: my-project`.")
    check_project_name(name.data, name.location)
    local_plugins = read_local_plugins(top, file.parent)
    runtime, options = _runtime(top)
    stack_config_dir, declarations = _config(top, name.data)
    return Project(
        name=name.data,
        root=file.parent,
        file=file,
        description=top.text("description", '"What the project is for"'),
        runtime=runtime,
        runtime_options=options,
        main=Path(os.path.normpath(file.parent / top.text("main", "src/"))),
        backend_url=_backend_url(top),
        always_refresh=_always_refresh(top),
        declarations=declarations,
        stack_config_dir=stack_config_dir,
        local_plugins=local_plugins,
    )


def _runtime(top: YamlNode) -> tuple[str, Mapping[str, Any]]:
    runtime = top.child("runtime")
    if runtime and isinstance(runtime.data, dict):
        runtime.allow_only("name", "options")
        options = runtime.child("options", dict, "{virtualenv: venv}")
        name = runtime.text("name", "python")
    else:
        name, options = top.text("runtime", "python"), None
    if not name:
        raise (runtime or top).error("the project names no `runtime`", "Add a line like `runtime: python`.")
    return name, options.data if options else {}


def _config(top: YamlNode, project: str) -> tuple[str, tuple[ConfigDeclaration, ...]]:
    folder = top.text("stackConfigDir", "stacks")
    # `config: FOLDER` is the old spelling of `stackConfigDir`.
    if (old := top.child("config")) and isinstance(old.data, str):
        if folder:
            raise old.error("`config` and `stackConfigDir` both name a folder", "Keep only `stackConfigDir`.")
        return old.data, ()
    block = top.child("config", dict, "{replicas: 2}")
    return folder, read_declarations(block, project) if block else ()


def _backend_url(top: YamlNode) -> str:
    backend = top.child("backend", dict, "{url: s3://my-bucket}")
    if backend is None:
        return ""
    backend.allow_only("url")
    return backend.text("url", "s3://my-bucket")


def _always_refresh(top: YamlNode) -> bool:
    options = top.child("options", dict, "{refresh: always}")
    if options is None:
        return False
    options.allow_only("refresh")
    refresh = options.child("refresh")
    if refresh and refresh.data != "always":
        raise refresh.error("`refresh` can only be `always`", "Write `refresh: always`, or remove the line.")
    return refresh is not None
