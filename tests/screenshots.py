"""Drives the app through the demo in a sandbox of its own, and writes screenshots.

Usage: python -m tests.screenshots FOLDER. It needs rsvg-convert, the Fira Code font and Chromium.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from playwright.async_api import async_playwright

from engine.api.project import Sandbox, prepare_demo, prepare_platform_demo
from engine.gitops.install import definition
from tests.support.app_driver import AppDriver, open_app
from tests.support.browser import FLAGS, find_chromium
from tests.support.cluster import Cluster
from tests.support.gitops import Site, define
from tests.support.projects import STACKDECK
from tests.support.repositories import Repo
from tests.support.served import display_of, serving_workbench
from tui.preferences.palette import DEFAULT, built_in_names

SIZE = 124, 24
ADDRESS = "https://git.example/team/sites"
"""The URL that is shown in place of the local repository's."""

PHP_SETTINGS = """
php = ConfigMap("php-settings", data={"uploads.ini": "upload_max_filesize = 64M"})

site_container = {"""


class Recorder:
    def __init__(self, driver: AppDriver, program: Path, folder: Path) -> None:
        self.driver = driver
        self.program = program
        self.folder = folder

    def edit(self, *pairs: tuple[str, str]) -> None:
        text = self.program.read_text()
        for old, new in pairs:
            assert old in text, old
            text = text.replace(old, new, 1)
        self.program.write_text(text)

    async def capture(self, name: str, pause: float = 0.5) -> None:
        await asyncio.sleep(pause)
        drawing = self.driver.app.export_screenshot(title="stackdeck")
        # Spaces at the start of a piece of text count.
        drawing = drawing.replace("<svg ", '<svg xml:space="preserve" ', 1)
        command = ["rsvg-convert", "--output", self.folder / f"{name}.png"]
        await asyncio.to_thread(subprocess.run, command, input=drawing.encode(), check=True)
        print(self.folder / f"{name}.png", file=sys.__stdout__)


async def capture_workbench(recorder: Recorder) -> None:
    driver = recorder.driver
    await driver.planned("7 to create")
    await driver.update(1)

    recorder.edit(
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
    await driver.planned("1 to create · 1 to update")
    await driver.go_to("Deployment")
    await recorder.capture("preview")
    for theme in built_in_names():
        driver.app.choose_theme(theme)
        await recorder.capture(f"theme-{theme}")
    driver.app.choose_theme(DEFAULT)

    await driver.press("u")
    await driver.see("Update wordpress / dev?")
    await driver.press("y")
    await driver.see("ContainerCreating", "/3 pods ready")
    await recorder.capture("rollout", pause=0)
    await driver.planned("Update 2 succeeded", "no changes")

    recorder.edit(('storage("10Gi")', 'storage(10 + "Gi")'))
    await driver.see("TypeError")
    await recorder.capture("program-error")
    recorder.edit(('10 + "Gi"', '"10Gi"'), ("wordpress:6.9-apache", "wordpress:crash"))

    await driver.planned("1 to update")
    await driver.approve()
    await driver.press("2")
    await driver.go_to("CrashLoopBackOff", "Pod")
    await driver.open_tab("Logs")
    await driver.see("exited with code 1")
    await recorder.capture("failing-pod", pause=0)
    await driver.press("ctrl+c")
    await driver.see("Stop the update?")
    await driver.press("a", "1")
    await driver.planned("roll back to update 2")
    await driver.approve("R")
    await driver.planned("Update 4 succeeded")

    await driver.press("4", "space", "end", "space")
    await driver.see("From update 1 to update 4")
    await recorder.capture("history-comparison")
    await driver.press("escape")
    await driver.open_tab("Timing")
    await recorder.capture("history-timing")


async def capture_gitops(recorder: Recorder, site: Site) -> None:
    driver, repository = recorder.driver, site.repository
    shutil.copytree(recorder.program.parent, repository.folder, dirs_exist_ok=True)
    (repository.folder / "Pulumi.dev.yaml").unlink(missing_ok=True)
    recorder.program = repository.folder / "__main__.py"
    recorder.edit(("wordpress:crash", "wordpress:6.9-apache"), ('metadata={"name": "mariadb"},', ""))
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
    recorder.edit(("replicas=3", "replicas=5"), (":6.9-", ":7.0-"))
    repository.commit()
    await asyncio.to_thread(site.run_again, "PlanPending", "shop")

    await driver.press("6")
    await driver.see("SourceFailed")
    await driver.go_to("shop", "approve:")
    await recorder.capture("gitops")
    await driver.press("enter")
    await driver.see("3 → 5")
    await recorder.capture("gitops-plan")


async def capture_grid(folder: Path, library: Path) -> None:
    repo = Repo.init(library)
    repo.commit("The library", {".gitignore": "__pycache__"})
    for stage in "prod", "dev":
        repo.commit("Describe the services", {"services/README.md": stage})
        command = [*STACKDECK, "up", "--all", "--sandbox", "--yes", "--stack", stage, "--cwd", library]
        await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True)
    async with open_app(library, "dev", size=(112, 30), sandbox=True) as driver:
        await driver.see("3 projects")
        await driver.press("enter")
        await driver.planned("platform / dev")
        await driver.press("escape")
        recorder = Recorder(driver, library / "platform/__main__.py", folder)
        recorder.edit(("library.test", "city.test"))
        await driver.see("after platform", "Then services/dev", "none is failing")
        await recorder.capture("grid")
    repo.git("checkout", ".")


async def capture_review(folder: Path, library: Path) -> None:
    async with open_app(library / "services", "dev", size=(132, 24), sandbox=True) as driver:
        recorder = Recorder(driver, library / "services/__main__.py", folder)
        recorder.edit(('"128Mi"', '"64Mi" if name == "loans" else "256Mi"'), ("1.27.0", "1.27.3"))
        Recorder(driver, library / "services/proxy.conf", folder).edit(("30s", "60s"))
        Recorder(driver, library / "services/Pulumi.dev.yaml", folder).edit(("2.3.0", "2.4.0"))
        await driver.planned("5 edits")
        await recorder.capture("review")
        await driver.press("u")
        await driver.see("Update services / dev?")
        await recorder.capture("confirm")


async def capture_browser(folder: Path, project: Path) -> None:
    async with serving_workbench(project, "--sandbox") as served, async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)
        page = await browser.new_page(viewport={"width": 1300, "height": 620})
        display = display_of(page)
        await page.goto(f"{served.printed}&stack=dev&update=2")
        await display.see("Update 2 succeeded", "no data is lost", "planned in")
        await asyncio.sleep(0.5)
        await page.screenshot(path=folder / "serve.png")
        await browser.close()
    print(folder / "serve.png")


async def main(folder: Path, home: Path) -> None:
    await capture_grid(folder, library := prepare_platform_demo(home / "library"))
    await capture_review(folder, library)
    project = prepare_demo(home / "wordpress")
    async with open_app(project, size=SIZE, sandbox=True) as driver:
        await capture_workbench(recorder := Recorder(driver, project / "__main__.py", folder))
        await capture_browser(folder, project)
        define(cluster := Cluster(Sandbox().kubeconfig), definition())
        with closing(Site(cluster, home / "git", "default")) as site:
            await capture_gitops(recorder, site)


if __name__ == "__main__":
    if not (shutil.which("rsvg-convert") and find_chromium()):
        sys.exit(
            "This needs rsvg-convert, Fira Code and Chromium: apt install librsvg2-bin fonts-firacode chromium"
        )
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
