"""Drives the app through the demo in a sandbox of its own, and writes pictures of it.

Usage: python -m tests.screenshots FOLDER. It needs rsvg-convert and the Fira Code font.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from engine.api.project import Sandbox, prepare_demo
from engine.gitops.install import definition
from tests.support.app_driver import AppDriver, open_app
from tests.support.cluster import Cluster
from tests.support.gitops import Site, define
from tui.preferences.palette import DEFAULT, built_in_names

SIZE = 124, 24
ADDRESS = "https://git.example/team/sites"
"""What is shown for the local repository."""

PHP_SETTINGS = """
php = ConfigMap("php-settings", data={"uploads.ini": "upload_max_filesize = 64M"})

site_container = {"""


class Studio:
    def __init__(self, desk: AppDriver, program: Path, folder: Path) -> None:
        self.desk = desk
        self.program = program
        self.folder = folder

    def edit(self, *pairs: tuple[str, str]) -> None:
        text = self.program.read_text()
        for old, new in pairs:
            assert old in text, old
            text = text.replace(old, new, 1)
        self.program.write_text(text)

    async def shoot(self, name: str, pause: float = 0.5) -> None:
        await asyncio.sleep(pause)
        drawing = self.desk.app.export_screenshot(title="stackdeck")
        # Spaces at the start of a piece of text count.
        drawing = drawing.replace("<svg ", '<svg xml:space="preserve" ', 1)
        command = ["rsvg-convert", "--output", self.folder / f"{name}.png"]
        await asyncio.to_thread(subprocess.run, command, input=drawing.encode(), check=True)
        print(self.folder / f"{name}.png", file=sys.__stdout__)


async def story(studio: Studio) -> None:
    desk = studio.desk
    await desk.planned("7 to create")
    await desk.update(1)

    studio.edit(
        ("import PersistentVolumeClaim", "import ConfigMap, PersistentVolumeClaim"),
        ("\nsite_container = {", PHP_SETTINGS),
        ("replicas=1", "replicas=3"),
        ("wordpress:6.8", "wordpress:6.9"),
        ('"memory": "128Mi"', '"memory": "256Mi"'),
        (
            '{"name": "WORDPRESS_DB_USER"',
            '{"name": "PHP_INI", "value": php.metadata.uid},\n{"name": "WORDPRESS_DB_USER"',
        ),
    )
    await desk.planned("1 to create · 1 to update")
    await desk.go_to("Deployment")
    await studio.shoot("preview")
    for theme in built_in_names():
        desk.app.choose_theme(theme)
        await studio.shoot(f"theme-{theme}")
    desk.app.choose_theme(DEFAULT)

    await desk.press("u")
    await desk.see("Update wordpress / dev?")
    await studio.shoot("confirm")
    await desk.press("y")
    await desk.see("ContainerCreating", "/3 pods ready")
    await studio.shoot("rollout", pause=0)
    await desk.planned("Update 2 succeeded")

    studio.edit(('storage("10Gi")', 'storage(10 + "Gi")'))
    await desk.see("TypeError")
    await studio.shoot("program-error")
    studio.edit(('10 + "Gi"', '"10Gi"'), ("wordpress:6.9-apache", "wordpress:crash"))

    await desk.planned("1 to update")
    await desk.approve()
    await desk.press("2")
    await desk.go_to("CrashLoopBackOff", "Pod")
    await desk.open_tab("Logs")
    await desk.see("exited with code 1")
    await studio.shoot("failing-pod", pause=0)
    await desk.press("ctrl+c")
    await desk.see("Stop the update?")
    await desk.press("a", "1")
    await desk.planned("roll back to update 2")
    await desk.approve("R")
    await desk.planned("Update 4 succeeded")

    await desk.press("4", "space", "end", "space")
    await desk.see("From update 1 to update 4")
    await studio.shoot("history-comparison")
    await desk.press("escape")
    await desk.open_tab("Timing")
    await studio.shoot("history-timing")


async def gitops_story(studio: Studio, site: Site) -> None:
    desk, repository = studio.desk, site.repository
    shutil.copytree(studio.program.parent, repository.folder, dirs_exist_ok=True)
    (repository.folder / "Pulumi.dev.yaml").unlink(missing_ok=True)
    studio.program = repository.folder / "__main__.py"
    studio.edit(("wordpress:crash", "wordpress:6.9-apache"), ('metadata={"name": "mariadb"},', ""))
    repository.commit()
    repository.git("config", "--global", f"url.{repository.url}.insteadOf", ADDRESS)
    repository.url = ADDRESS
    site.start("--sandbox")
    for name in "blog", "shop":
        site.add(name, approvePlan="auto", backend=None, config={"dbPassword": "example"})
        await asyncio.to_thread(site.until, "Applied", name)
    site.change("shop", approvePlan=None)
    await asyncio.to_thread(site.until, "UpToDate", "shop")
    site.add("wiki", path="wiki", backend=None)
    site.add("wiki-search", dependsOn=[{"name": "wiki"}], backend=None)
    studio.edit(("replicas=3", "replicas=5"), (":6.9-", ":7.0-"))
    repository.commit()
    await asyncio.to_thread(site.run_again, "PlanPending", "shop")

    await desk.press("6")
    await desk.see("SourceFailed")
    await desk.go_to("shop", "approve:")
    await studio.shoot("gitops")
    await desk.press("enter")
    await desk.see("3 → 5")
    await studio.shoot("gitops-plan")


async def main(folder: Path, home: Path) -> None:
    project = prepare_demo(home / "wordpress")
    async with open_app(project, size=SIZE, sandbox=True) as desk:
        await story(studio := Studio(desk, project / "__main__.py", folder))
        define(cluster := Cluster(Sandbox().kubeconfig), definition())
        with closing(Site(cluster, home / "git", "default")) as site:
            await gitops_story(studio, site)


if __name__ == "__main__":
    if not shutil.which("rsvg-convert"):
        sys.exit("This needs rsvg-convert and Fira Code. On Debian: apt install librsvg2-bin fonts-firacode")
    target = Path(sys.argv[1]).absolute()
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        os.environ.update(HOME=temporary, STACKDECK_HOME=f"{temporary}/stackdeck", LOGNAME="demo")
        os.environ.pop("NO_COLOR", None)
        sandbox = Sandbox()
        sandbox.start(tied=True)
        try:
            asyncio.run(main(target, Path(temporary)))
        finally:
            sandbox.stop()
