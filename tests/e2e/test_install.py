"""Installed outside the checkout, the demo runs. The dependencies are this environment's: nothing is fetched."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import psutil

CHECKOUT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]


def run(*command, cwd: Path) -> subprocess.CompletedProcess:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def copy_source(target: Path) -> Path:
    for name in PACKAGES:
        shutil.copytree(CHECKOUT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(CHECKOUT / name, target)
    return target


def as_wheel(source: Path) -> str:
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source)
    [wheel] = (source / "dist").glob("*.whl")
    return str(wheel)


def as_git_url(source: Path) -> str:
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "All", cwd=source)
    return f"git+{source.as_uri()}"


def install(requirement: str, folder: Path) -> Path:
    """Gives the folder of the installed packages."""
    venv.create(folder)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    # The .pth files of a folder that is added this way are not read, so the checkout stays off the path.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"
    run(
        folder / "bin/python", "-m", "pip", "install", "--ignore-installed", *offline, requirement, cwd=folder
    )
    return packages


def files_of(root: Path) -> set[Path]:
    found = (path for name in PACKAGES for path in (root / name).rglob("*"))
    return {path.relative_to(root) for path in found if path.is_file() and "__pycache__" not in path.parts}


def processes_using(folder: Path) -> list[list[str]]:
    commands = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
    return [command for command in commands if str(folder) in " ".join(command)]


def installed_whole(pack, tmp_path: Path) -> Path:
    """Gives an environment that has every file of the source, and imports them from itself."""
    source, environment = copy_source(tmp_path / "source"), tmp_path / "environment"
    packages = install(pack(source), environment)
    assert files_of(packages) == files_of(source)
    shutil.rmtree(source)
    where = run(environment / "bin/python", "-c", "import engine; print(engine.__file__)", cwd=tmp_path)
    assert where.stdout.startswith(str(packages))
    return environment


def test_a_wheel_installs_every_file_and_the_command(tmp_path):
    environment = installed_whole(as_wheel, tmp_path)

    assert "demo" in run(environment / "bin/stackdeck", "--help", cwd=tmp_path).stdout


def test_the_installed_demo_runs_without_a_terminal_and_is_kept(tmp_path, home, tools_folder):
    environment = installed_whole(as_git_url, tmp_path)

    first = run(environment / "bin/stackdeck", "demo", cwd=tmp_path)

    preview, _, result = first.stdout.partition("7 to create")
    assert re.search(r"mariadb +StatefulSet +create", preview)
    assert re.search(r'url: "?http://192\.0\.2\.\d+', result)
    assert "database_password: [secret]" in result
    assert result.endswith("7 created\n")
    assert str(home / "stackdeck/demo/__main__.py") in first.stderr
    assert processes_using(home) == processes_using(environment) == []

    second = run(environment / "bin/stackdeck", "demo", cwd=tmp_path)

    assert second.stdout.endswith("no changes · 7 unchanged\n")
    assert processes_using(home) == []


def imported_packages() -> set[str]:
    names = set()
    for path in files_of(CHECKOUT):
        # These templates install or generate what they import.
        is_ours = path.suffix == ".py" and path.parent.name not in (
            "aws-python",
            "bicep-python",
            "bolt-python",
            "hosts-python",
        )
        for node in ast.walk(ast.parse((CHECKOUT / path).read_text())) if is_ours else ():
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names - set(PACKAGES)


def canonical(requirement: str) -> str:
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0].lower())


def test_every_import_is_a_declared_dependency():
    extra = [
        each
        for name, them in PROJECT["project"]["optional-dependencies"].items()
        if name != "dev"
        for each in them
    ]
    declared = set(map(canonical, [*PROJECT["project"]["dependencies"], *extra]))
    # Each is released in step with a declared one, which pins its version.
    declared |= {"botocore", "protobuf"}
    owners = metadata.packages_distributions()
    imported = imported_packages()

    assert {"textual", "kubernetes", "yaml"} <= imported
    assert {name for name in imported if declared.isdisjoint(map(canonical, owners.get(name, ())))} == set()
