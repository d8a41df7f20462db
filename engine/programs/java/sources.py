"""Finds a Java program's source files, and the places in them that the SDK and stack traces name only in part."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from engine.programs.located import Declaring, set_only_frame
from engine.programs.runner import ProgramRun
from engine.support.java_builds import GRADLE_FILES, BuildTool
from engine.support.sources import current_digests, is_scratch

_SETTINGS = {
    "maven": ("pom.xml", ".mvn/maven.config", ".mvn/jvm.config", ".mvn/extensions.xml"),
    "gradle": (*GRADLE_FILES, "gradle.properties", "gradle.lockfile", "gradle/libs.versions.toml"),
}
_OUTPUT = ("target", "build", "out", "bin", "node_modules")
_CODE = (".java", ".kt", ".scala", ".groovy")
_LITERAL = re.compile(r'"((?:[^"\\\n]|\\.)*)"')
_WRITTEN = re.compile(
    r'(?:Files\.(?:write|newBufferedWriter|newOutputStream)|new File(?:Writer|OutputStream))[^;"]*"([^"]+)"'
)
_LISTED = re.compile(r'Files\.(?:list|walk|newDirectoryStream)\([^;"]*"([^"]+)"')
_DECLARED = re.compile(r'\bnew\s+(?:\w+\.)*(\w+)\(\s*"([^"\\]+)"')
_PARENT = re.compile(r"<parent>.*?</parent>", re.DOTALL)
_RELATIVE = re.compile(r"<relativePath>\s*([^<]*?)\s*</relativePath>")


class JavaSources:
    """The digests are taken before the build reads the files, so that a save in between shows as a change."""

    def __init__(self, run: ProgramRun, tool: BuildTool | None) -> None:
        """Without a `tool` the program is prebuilt, and its code is read only for positions and file names."""
        folder = run.program.folder
        found = list(_build_inputs(tool) if tool else _walk(folder))
        self.built = current_digests(found if tool else (), folder)
        """What the build reads."""
        self._code = {path: _text(path) for path in found if path.endswith(_CODE) and "*" not in path}
        settings = [value for key, value in run.config.items() if key not in run.secret_keys]
        self.digests = self.built | current_digests(
            _named_files("\n".join(self._code.values()), settings, folder), folder
        )
        self._declared: dict[tuple[str, str], list[tuple[str, int]]] = {}
        for path, text in self._code.items():
            line, counted = 1, 0
            for each in _DECLARED.finditer(text):
                line, counted = line + text.count("\n", counted, each.start()), each.start()
                self._declared.setdefault((each[1], each[2]), []).append((path, line))

    def locate(self, request: Declaring) -> None:
        """Give a resource the line of `new Type("name"`, if exactly one has its type and name.

        The line becomes the only frame of a stack trace, so the resource counts as declared outside any `apply`.
        The SDK doesn't say which it is, and an update may go beyond its plan only for a resource inside one.
        """
        kind = "Provider" if request.type.startswith("pulumi:providers:") else request.type.rpartition(":")[2]
        places = self._declared.get((kind, request.name), [])
        set_only_frame(request, *(places[0] if len(places) == 1 else (None, 0)))

    def file_of(self, method: str, name: str) -> str:
        """Find the file that a stack frame names by its method, such as `shop.App.main`, and its base name."""
        ending = "/".join(["", *method.split(".")[:-2], name])
        return next((path for path in self._code if path.endswith(ending)), "")


def _build_inputs(tool: BuildTool) -> Iterator[str]:
    for folder in tool.root, tool.folder:
        yield from (str(folder / name) for name in _SETTINGS[tool.kind])
    if tool.kind == "maven":
        yield from map(str, _parent_poms(tool.folder / "pom.xml", set()))
    yield from _walk(tool.root)


def _walk(root: Path) -> Iterator[str]:
    """Yield all of each module's `src` but its tests, and any other code or build file that is not build output."""
    modules = {root}
    for parent, children, names in os.walk(root):
        folder = Path(parent)
        if folder in modules or not {"pom.xml", *GRADLE_FILES}.isdisjoint(names):
            modules.add(folder)
            children[:] = [name for name in children if name not in _OUTPUT]
        in_src = any(each.name == "src" and each.parent in modules for each in (folder, *folder.parents))
        children[:] = [
            name for name in children if not name.startswith(".") and (folder.name, name) != ("src", "test")
        ]
        if in_src:
            yield f"{folder}/"
        for name in names:
            if name.endswith(_CODE) and not in_src:
                yield f"{folder}/*{Path(name).suffix}"
            if not is_scratch(name) and (
                in_src or name.endswith((*_CODE, "pom.xml", ".gradle", ".gradle.kts"))
            ):
                yield str(folder / name)


def _parent_poms(pom: Path, seen: set[Path]) -> Iterator[Path]:
    if pom not in seen and (parent := _PARENT.search(_text(str(pom)))):
        relative = _RELATIVE.search(parent[0])
        above = Path(os.path.normpath(pom.parent / (relative[1] if relative else "..")))
        above = above / "pom.xml" if above.is_dir() else above
        if above.is_file():
            yield from (above, *_parent_poms(above, seen | {pom}))


def _named_files(code: str, settings: Iterable[str], folder: Path) -> Iterator[str]:
    """The JVM doesn't report what it reads, so a file counts if a string in the code or a config value names it."""
    for name in {*_LITERAL.findall(code), *settings} - {*_WRITTEN.findall(code)}:
        path = os.path.normpath(folder / name)
        if os.path.isfile(path) and not path.startswith(("/proc/", "/sys/", "/dev/")):  # noqa: PTH113 (never raises)
            yield path
    for name in _LISTED.findall(code):
        if (listed := Path(os.path.normpath(folder / name))) != folder and listed.is_dir():
            yield from (
                f"{listed}/",
                *(f"{each}/" if each.is_dir() else str(each) for each in listed.rglob("*")),
            )


def _text(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text("utf-8", errors="replace")
    return ""
