"""A task: its metadata, and the files of each of its implementations."""

import json
from dataclasses import dataclass
from pathlib import Path

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.providers.hosts.bolt.document import Map
from engine.providers.hosts.bolt.files import Files, UploadEntry
from engine.providers.hosts.bolt.modules import Modules
from engine.providers.hosts.bolt.parameters import Parameters
from engine.providers.hosts.bolt.result import NoImplementationError
from engine.providers.hosts.target import HostTarget

_NOT_PROGRAMS = (".json", ".md", ".conf")
_INPUT_METHODS = ("both", "environment", "stdin", "powershell")
_MOUNTS = ("files", "lib", "scripts", "tasks")


@dataclass(frozen=True, slots=True)
class Implementation:
    program: UploadEntry
    others: tuple[UploadEntry, ...]
    requirements: frozenset[str]
    input_method: str


@dataclass(frozen=True, slots=True)
class BoltTask:
    name: str
    parameters: Parameters
    implementations: tuple[Implementation, ...]
    supports_noop: bool

    def implementation(self, target: HostTarget) -> Implementation:
        features = target.features | {"shell"}
        for each in self.implementations:
            if each.requirements <= features:
                return each
        needs = " or ".join(" and ".join(sorted(each.requirements)) for each in self.implementations)
        raise NoImplementationError(
            f"no implementation of {self.name} can run on {target.name}",
            hint=f"It needs a target with the feature {needs}.",
        )


def load_task(modules: Modules, name: str) -> BoltTask:
    found = modules.named("task", name) if name.count("::") < 2 else []
    described = next((each for each in found if each.suffix == ".json"), None)
    programs = [each.name for each in found if each.suffix not in _NOT_PROGRAMS]
    if not (described or programs):
        raise modules.unknown("task", name)
    folder = found[0].parent
    top = _metadata(modules.files, described) if described else Map(Location(modules.files.label(found[0])))
    listed = top.typed("implementations", list)
    if listed is None and len(programs) != 1:
        raise top.error(
            f"the task {name} has {len(programs) or 'no'} programs",
            hint="Give it one, or list them as `implementations` in its metadata.",
        )
    if listed is None:
        listed = [Map(top.location)]
        listed[0]["name"] = programs[0]
    if not all(isinstance(each, Map) and each.typed("name", str) for each in listed):
        raise top.error("each implementation must be a map with a name")
    usable = [each for each in listed if not each.get("remote", top.get("remote"))]
    loaded = [_implementation(modules, name, folder, top, each) for each in usable]
    if not (loaded := [each for each in loaded if each.input_method != "powershell"]):
        raise top.error(f"the task {name} is for PowerShell or for remote targets, which are not supported")
    parameters = Parameters.read(
        f"the task {name}", top.map("parameters"), modules.loader, is_open=top.get("parameters") is None
    )
    return BoltTask(name, parameters, tuple(loaded), top.typed("supports_noop", bool, False))


def _metadata(files: Files, path: Path) -> Map:
    place = Location(files.label(path))

    def as_map(pairs: list[tuple[str, object]]) -> Map:
        made = Map(place)
        made.update(pairs)
        made.places = dict.fromkeys(made, place)
        return made

    try:
        top = json.loads(files.read(path), object_pairs_hook=as_map)
    except json.JSONDecodeError as error:
        raise StackdeckError(
            f"this is not valid JSON: {error.msg}", location=Location(place.path, error.lineno)
        ) from None
    except UnicodeDecodeError:
        raise StackdeckError("this is not UTF-8 text", location=place) from None
    if not isinstance(top, Map):
        raise StackdeckError("a task's metadata must be a JSON object", location=place)
    return top


def _implementation(modules: Modules, task: str, folder: Path, top: Map, body: Map) -> Implementation:
    name = body["name"]
    if "/" in name or not modules.files.is_file(folder / name):
        raise top.error(f"the implementation {name} is not a file in {modules.files.label(folder)}")
    usual = "powershell" if name.endswith(".ps1") else "both"
    method = body.typed("input_method", str) or top.typed("input_method", str, usual)
    if method not in _INPUT_METHODS:
        raise top.error(f"unknown input_method {method}", hint=f"Choose from: {', '.join(_INPUT_METHODS)}.")
    references = [] if method == "powershell" else [*body.texts("files"), *top.texts("files")]
    others = tuple(entry for each in references for entry in _shared(modules, top, each))
    program = UploadEntry(
        f"{task.partition('::')[0]}/tasks/{name}" if others else name,
        0o700,
        modules.files.read(folder / name),
    )
    return Implementation(program, others, frozenset(body.texts("requirements")), method)


def _shared(modules: Modules, top: Map, reference: str) -> list[UploadEntry]:
    module, *rest = reference.rstrip("/").split("/")
    if not rest or rest[0] not in _MOUNTS or ".." in rest:
        raise top.error(
            f"{reference} must be in a module's {', '.join(_MOUNTS[:-1])} or {_MOUNTS[-1]} folder"
        )
    folder = modules.folder(module)
    if not folder or not (modules.files.is_file(path := folder.joinpath(*rest)) or path.is_dir()):
        raise top.error(f"there is no file {reference}")
    return modules.files.entries(path, reference.rstrip("/"))
