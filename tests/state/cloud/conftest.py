import functools

import pytest

from engine.api.project import OpenProject
from tests.support.cloud import Cloud, CloudProvider
from tests.support.cloud_program import ScriptedRunner


class Team:
    """Projects in the stand-in, whose programs are scripts and whose objects are in memory."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.cloud, self.runner = folder, Cloud(), ScriptedRunner()
        providers = {"cloud": functools.partial(CloudProvider, self.cloud)}
        monkeypatch.setattr("engine.api.sessions.built_in", lambda *_: providers)
        monkeypatch.setattr("engine.api.sessions.Languages", lambda: self.runner)

    def project(self, name="shop"):
        """Opened anew, so it has nothing cached, as in another process."""
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        (folder / "Pulumi.yaml").write_text(f"name: {name}\nruntime: python\n")
        return OpenProject(folder)

    def stack(self, name="dev", project="shop"):
        opened = self.project(project)
        opened.ensure_stack(name)
        return opened.open(name)

    async def plan(self, stack, *script):
        self.runner.script = script
        plan = await stack.preview()
        assert not plan.errors, [each.headline for each in plan.errors]
        return plan

    async def up(self, stack, *script, message=""):
        report = await stack.apply(await self.plan(stack, *script), message=message)
        assert report.update.succeeded, [each.headline for each in report.diagnostics]
        return report


@pytest.fixture
def team(tmp_path, pulumi_cloud, monkeypatch):
    return Team(tmp_path, monkeypatch)
