"""Pulumi's YAML host, Maven's packages and Bun, installed once under .tools/.

Usage: python -m tests.support.languages, after the Go SDKs. Tests themselves download nothing.
"""

import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from engine.programs.yaml.installing import HOST, VERSION
from engine.support.tools import CondaPackage, install_package
from tests.support import sdks

TOOLS = sdks.TOOLS.resolve()
YAML_HOST = TOOLS / f"yaml/{VERSION}" / HOST
REPOSITORY = TOOLS / "java/repository"
POM = """\
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId>
  <artifactId>shop</artifactId>
  <version>1</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source>
    <maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency>
      <groupId>com.pulumi</groupId>
      <artifactId>pulumi</artifactId>
      <version>1.36.1</version>
    </dependency>
  </dependencies>
  <build>
    <plugins>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.1.0</version>
        <configuration><mainClass>shop.App</mainClass></configuration>
      </plugin>
    </plugins>
  </build>
</project>
"""

_BUN = CondaPackage("bun", "1.3.11")
_BUN_FOLDER = TOOLS / f"toolchains/{_BUN.name}-{_BUN.version}/bin"
_MAVEN_MARKER = TOOLS / "java/.installed"
_PULUMI_MODULES = "v3.246.0"


def use(language: str, monkeypatch: pytest.MonkeyPatch) -> None:
    installed = {"yaml": YAML_HOST, "java": _MAVEN_MARKER, "bun": _BUN_FOLDER / "bun"}[language]
    if language == "java" and not shutil.which("mvn"):
        pytest.skip("needs Java and Maven on PATH")
    if not installed.exists():
        pytest.fail(f"{installed} is missing. Run: python -m tests.support.languages")
    if language == "java":
        monkeypatch.setenv("MAVEN_OPTS", f"-Dmaven.repo.local={REPOSITORY}")
    else:
        monkeypatch.setenv("PATH", f"{installed.parent}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("DO_NOT_TRACK", "1")


def _install_yaml_host() -> None:
    """Build it with the Go template's versions of the modules that both use, which Go has compiled already."""
    template = (TOOLS / "go/module/go.mod").read_text()
    shared = re.findall(r"^\t(\S+) (\S+) // indirect$", template, re.MULTILINE)
    lines = [
        "module host",
        *re.findall(r"^go .*", template, re.MULTILINE),
        f"require github.com/pulumi/pulumi-yaml v{VERSION}",
        *(f"require github.com/pulumi/pulumi/{name}/v3 {_PULUMI_MODULES}" for name in ("pkg", "sdk")),
        *(f"replace {module} => {module} {version}" for module, version in shared),
    ]
    online = {name: os.environ.get(name, "") for name in ("GOPROXY", "GOSUMDB")}
    caches = {"GOMODCACHE": str(TOOLS / "go/modules"), "GOCACHE": str(TOOLS / "go/cache")}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "go.mod").write_text("\n".join([*lines, ""]))
        package = f"github.com/pulumi/pulumi-yaml/cmd/{HOST}"
        subprocess.run(
            ["go", "build", "-mod=mod", "-ldflags=-s -w", "-o", YAML_HOST, package],
            cwd=folder,
            env=os.environ | sdks.go_environment() | online | caches,
            check=True,
        )


def _install_maven_packages() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pom.xml").write_text(POM)
        goals = ["compile", "exec:java", "-Dexec.skip"]
        subprocess.run(
            ["mvn", "-B", "-q", f"-Dmaven.repo.local={REPOSITORY}", *goals], cwd=folder, check=True
        )
    _MAVEN_MARKER.write_text(POM)


def main() -> None:
    # The downloads overlap with the build.
    with ThreadPoolExecutor() as pool:
        installs = [pool.submit(install_package, _BUN, TOOLS / "toolchains", program="bun")]
        if shutil.which("mvn") and not (_MAVEN_MARKER.exists() and _MAVEN_MARKER.read_text() == POM):
            installs.append(pool.submit(_install_maven_packages))
        if not YAML_HOST.exists():
            _install_yaml_host()
        for each in installs:
            each.result()


if __name__ == "__main__":
    main()
