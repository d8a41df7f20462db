"""A user's project in a temporary folder, with a namespace of its own on the tests' API server."""

import asyncio
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import yaml

from engine.api.project import OpenProject
from engine.model.plan import Request
from engine.model.urn import Urn
from tests.support import planted

PASSPHRASE = "correct horse"
STACKDECK = [sys.executable, "-P", "-m", "tui.cli"]

HEADER = "import pulumi\nimport pulumi_kubernetes as k8s\n"
"""What `Shop.write` puts first, so a program's own first line is line 3."""


class Shop:
    """The project `shop` and its stack `dev`, driven through the engine or through the command line."""

    def __init__(self, folder: Path, namespace: str = "default") -> None:
        self.folder = folder
        self.namespace = namespace
        self._stack = None
        if not (folder / "Pulumi.yaml").exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "Pulumi.yaml").write_text("name: shop\nruntime: python\n")
            (folder / "__main__.py").write_text("")

    def write(self, program: str) -> None:
        (self.folder / "__main__.py").write_text(HEADER + textwrap.dedent(program).lstrip("\n"))

    def edit(self, old: str, new: str, name: str = "__main__.py") -> None:
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def urn(self, type_: str, name: str) -> Urn:
        """`type_` without the package, such as `core/v1:ConfigMap`."""
        return Urn.of("dev", "shop", f"kubernetes:{type_}", name)

    def path(self, plural: str, name: str = "", group: str = "") -> str:
        """Of a collection or an object in this project's namespace."""
        prefix = f"/apis/{group}" if group else "/api/v1"
        return f"{prefix}/namespaces/{self.namespace}/{plural}/{name}".rstrip("/")

    @property
    def stack(self):
        """Stays open, and so warm, until the test ends."""
        if self._stack is None:
            self._stack = OpenProject(self.folder).open("dev")
        return self._stack

    async def preview(self, **request):
        """A plan that must have no errors."""
        plan = await self.stack.preview(Request(**request))
        assert not plan.errors, [error.headline for error in plan.errors]
        return plan

    async def up(self, **request):
        """A preview and its update, which must succeed."""
        report = await self.stack.apply(await self.preview(**request))
        assert report.update.succeeded, [each.headline for each in report.diagnostics]
        return report

    def run(self, *arguments: str, status: int | None = 0, stdin: str = "", env: dict | None = None):
        """The real command in a new process, without a terminal. It must exit with `status`, unless that is None."""
        done = subprocess.run(
            [*STACKDECK, *arguments],
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
            timeout=180,
            check=False,
        )
        planted.current().saw_command(arguments, done.stdout + done.stderr, stdin)
        assert status is None or done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr or "--debug" in arguments, done.stderr
        return done

    def json(self, *arguments: str):
        return json.loads(self.run(*arguments, "--json").stdout)

    async def close(self) -> None:
        if self._stack:
            await self._stack.close()
            self._stack = None


def changes(plan) -> dict[str, str]:
    """Each changed resource's name and operation, without the root."""
    return {step.urn.name: str(step.op) for step in plan.changes if not step.urn.is_root}


def write_kubeconfig(source: Path, target: Path, namespace: str) -> Path:
    config = yaml.safe_load(source.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    target.write_text(yaml.safe_dump(config))
    return target


@pytest.fixture
def backend(tmp_path, monkeypatch, home) -> Path:
    """A local store, and a passphrase for it."""
    folder = tmp_path / "backend"
    folder.mkdir()
    monkeypatch.setenv("PULUMI_BACKEND_URL", folder.as_uri())
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", PASSPHRASE)
    return folder


@pytest.fixture
async def offline_shop(tmp_path, backend):
    """Without a cluster: for programs that only export, or declare components."""
    shop = Shop(tmp_path / "shop")
    await asyncio.to_thread(lambda: OpenProject(shop.folder).create_stack("dev"))
    yield shop
    await shop.close()


@pytest.fixture
def shop(offline_shop, cluster, tmp_path, monkeypatch):
    """KUBECONFIG names the tests' API server, as it would name any cluster."""
    offline_shop.namespace = cluster.namespace()
    kubeconfig = write_kubeconfig(cluster.kubeconfig, tmp_path / "kubeconfig", offline_shop.namespace)
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
    return offline_shop
