"""The Node.js and Go SDKs that tests run programs on, installed once under .tools/.

Usage: python -m tests.support.sdks [node] [go]. Tests themselves download nothing.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from engine.project.scaffold import create_project
from engine.support.files import write_atomically
from engine.support.toolchains import entry_file
from engine.support.tools import CondaPackage, install_package

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
GO_TEMPLATE = TOOLS.parent / "engine/project/templates/kubernetes-go"
NODE_MODULES = TOOLS / "node/node_modules"

_TOOLCHAINS = {"node": CondaPackage("nodejs", "22.21.1"), "go": CondaPackage("go-nocgo", "1.26.3")}
_NODE_PACKAGES = {
    # The last release that runs on Node.js 20.
    "@pulumi/pulumi": "3.248.0",
    "@pulumi/kubernetes": "4.34.2",
    "@types/node": "20.19.43",
    "pnpm": "10.18.3",
    "ts-node": "10.9.2",
    "typescript": "5.9.3",
    "yarn": "1.22.22",
}
_NODE_MANIFEST = json.dumps({"private": True, "dependencies": _NODE_PACKAGES})


def _path() -> str:
    """With the toolchains that had to be installed, after the machine's own."""
    installed = [str(TOOLS / f"toolchains/{each.name}-{each.version}/bin") for each in _TOOLCHAINS.values()]
    return os.pathsep.join(dict.fromkeys([*os.get_exec_path(), *filter(os.path.isdir, installed)]))


def node_environment() -> dict[str, str]:
    """What to add to the environment for `node` and `npm`."""
    return {
        "PATH": _path(),
        "npm_config_cache": str(TOOLS / "node/cache"),
        "npm_config_update_notifier": "false",
        "npm_config_audit": "false",
        "npm_config_fund": "false",
        "npm_config_ignore_scripts": "true",
    }


def go_environment() -> dict[str, str]:
    """What to add to the environment for `go build`, which then needs no network."""
    return {
        "PATH": _path(),
        # The build cache depends on this path, and several checkouts may link to one folder of tools.
        "GOMODCACHE": str(TOOLS.resolve() / "go/modules"),
        "GOCACHE": str(TOOLS / "go/cache"),
        "GOFLAGS": "-modcacherw -buildvcs=false",
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
        "GOSUMDB": "off",
        "CGO_ENABLED": "0",
        # Go keeps its telemetry mode in a file, and this names the folder of that file.
        "TEST_TELEMETRY_DIR": str(TOOLS / "go/telemetry"),
    }


def use(environment: dict[str, str], monkeypatch: pytest.MonkeyPatch) -> None:
    for name, value in environment.items():
        monkeypatch.setenv(name, value)


def link_node_modules(folder: Path) -> None:
    """Gives a project @pulumi/pulumi, @pulumi/kubernetes, TypeScript and ts-node. Don't write there."""
    _require("node", _NODE_MANIFEST)
    (folder / "node_modules").symlink_to(NODE_MODULES)


def write_go_module(folder: Path) -> None:
    """Gives a project the go.mod and go.sum of the module `nginx`, with Pulumi's SDK and the Kubernetes one."""
    _require("go", (GO_TEMPLATE / "go.mod").read_text())
    for name in "go.mod", "go.sum":
        shutil.copy(TOOLS / "go/module" / name, folder)


def nginx_project(language: str, folder: Path) -> Path:
    """The template in that language, with its dependencies. Gives the program's file."""
    project = create_project(f"kubernetes-{language}", folder, "shop")
    if project.runtime == "nodejs":
        link_node_modules(folder)
    elif project.runtime == "go":
        write_go_module(folder)
    return entry_file(project.runtime, project.main)


def _is_installed(language: str, manifest: str) -> bool:
    marker = TOOLS / language / ".installed"
    return marker.exists() and marker.read_text() == manifest


def _require(language: str, manifest: str) -> None:
    if not _is_installed(language, manifest):
        pytest.fail(f"{TOOLS} lacks the SDKs for {language}. Run: python -m tests.support.sdks {language}")


def _install_toolchain(name: str) -> None:
    if not shutil.which(name):
        # It returns at once if the package is there, and waits if another process is installing it.
        install_package(_TOOLCHAINS[name], TOOLS / "toolchains", program=name)


def _install_node() -> None:
    if not _is_installed("node", _NODE_MANIFEST):
        (folder := TOOLS / "node").mkdir(parents=True, exist_ok=True)
        (folder / "package.json").write_text(_NODE_MANIFEST)
        subprocess.run(["npm", "install"], cwd=folder, env=os.environ | node_environment(), check=True)
        (folder / ".installed").write_text(_NODE_MANIFEST)


def _install_go() -> None:
    manifest = (GO_TEMPLATE / "go.mod").read_text()
    folder, environment = TOOLS / "go/module", os.environ | go_environment()
    if not _is_installed("go", manifest):
        shutil.copytree(GO_TEMPLATE, folder, dirs_exist_ok=True)
        online = environment | {name: os.environ.get(name, "") for name in ("GOPROXY", "GOSUMDB")}
        subprocess.run(["go", "mod", "tidy"], cwd=folder, env=online, check=True)
        (TOOLS / "go/.installed").write_text(manifest)
    # The first build takes minutes, which no single test is given.
    subprocess.run(["go", "build", "-o", os.devnull], cwd=folder, env=environment, check=True)


def main(languages: list[str]) -> None:
    for name in _TOOLCHAINS:
        _install_toolchain(name)
    (telemetry := TOOLS / "go/telemetry").mkdir(parents=True, exist_ok=True)
    # In one step, because another install may be running Go.
    write_atomically(telemetry / "mode", b"off")
    for language in languages:
        {"node": _install_node, "go": _install_go}[language]()


if __name__ == "__main__":
    main(sys.argv[1:])
