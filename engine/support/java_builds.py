"""Chooses the tool that builds a Java project, by the same rules as Pulumi."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from engine.model.errors import StackdeckError
from engine.support.toolchains import require_tool

GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts")
GRADLE_FILES = (*GRADLE_SETTINGS, "build.gradle", "build.gradle.kts")


@dataclass(frozen=True, slots=True)
class BuildTool:
    kind: Literal["maven", "gradle"]
    name: str
    """The command as the user would type it in the program's folder."""
    folder: Path
    root: Path
    """The top folder of the build, which is above the program's for a subproject in Gradle."""

    @property
    def program(self) -> Path:
        if self.name in ("mvn", "gradle"):
            return require_tool(self.name)
        if found := shutil.which(self.folder / self.name if "/" in self.name else self.name):
            return Path(os.path.normpath(Path(found).absolute()))
        raise StackdeckError(
            f'the build tool "{self.name}" is missing, or is not executable',
            hint="Run `chmod +x` on it, or name another with `use-executor` in Pulumi.yaml.",
        )

    @property
    def install_command(self) -> list[str]:
        """Downloads all that a run needs, and doesn't start the program."""
        if self.kind == "maven":
            return [self.name, "compile", "exec:java", "-Dexec.skip"]
        return [self.name, "--no-daemon", "assemble"]


def build_tool(folder: Path, options: Mapping[str, object]) -> BuildTool:
    named = str(options.get("use-executor", ""))
    if "mvn" in named or ("gradle" not in named and (folder / "pom.xml").exists()):
        return BuildTool(
            "maven", named or ("./mvnw" if (folder / "mvnw").exists() else "mvn"), folder, folder
        )
    if "gradle" in named or any((folder / name).exists() for name in GRADLE_FILES):
        roots = (
            each for each in (folder, *folder.parents) for name in GRADLE_SETTINGS if (each / name).exists()
        )
        root = next(roots, folder)
        name = named or ("./gradlew" if (root / "gradlew").exists() else "gradle")
        if "/" in name and not Path(name).is_absolute() and root != folder:
            name = f"{os.path.relpath(root, folder)}/{name.removeprefix('./')}"
        return BuildTool("gradle", name, folder, root)
    raise StackdeckError(
        f'the executor "{named}" is not supported'
        if named
        else f"{folder} has no pom.xml and no build.gradle",
        hint="Use Maven or Gradle. With sbt, Mill or JBang, build a .jar and name it in the option `binary`.",
    )
