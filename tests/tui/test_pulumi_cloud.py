"""The workbench and the grid, with the state in the stand-in for Pulumi Cloud."""

import asyncio

from engine.api.project import OpenProject
from tests.support.platforms import CHAIN, Projects

READER = """
network = pulumi.StackReference(f"{pulumi.get_organization()}/network/{pulumi.get_stack()}")
pulumi.export("token", network.require_output("token"))
"""


async def test_the_workbench_updates_a_stack_and_the_grid_plans_its_reader(tmp_path, pulumi_cloud, workbench):
    projects = Projects(tmp_path / "platform")
    projects.add({"network": CHAIN["network"], "apps": READER})
    for project in projects.values():
        await asyncio.to_thread(OpenProject(project.folder).create_stack, "acme/dev")

    async with workbench(projects["network"]) as driver:
        await driver.planned("network / acme/dev")
        await driver.update(1)
        assert "hunter" not in driver.text

    async with workbench(projects.folder) as driver:
        await driver.see("2 stacks", "acme/dev", "not deployed")
        await driver.press("p")
        await driver.see("no changes", "pending")
        assert "hunter" not in driver.text
