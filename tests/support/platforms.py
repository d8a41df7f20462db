"""Several projects below one folder, whose stacks read each other."""

from pathlib import Path

import pytest

from engine.api.project import OpenProject
from tests.support.projects import Shop


def reference(project: str, stack: str = "{pulumi.get_stack()}") -> str:
    return f'{project} = pulumi.StackReference(f"organization/{project}/{stack}")\n'


# The names are in the opposite of the order that the references give. None of these needs a cluster.
CHAIN = {
    "network": 'pulumi.export("domain", "shop.test")\npulumi.export("token", pulumi.Output.secret("hunter-token"))',
    "database": reference("network")
    + 'pulumi.export("host", network.require_output("domain").apply("db.{}".format))',
    "apps": reference("database")
    + 'pulumi.export("url", database.require_output("host").apply("sql://{}".format))',
    "blog": 'pulumi.export("title", "News")',
}


class Projects(dict):
    """Each project is a `Shop`. Its stacks have only a config file until they are updated."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    def add(self, programs: dict[str, str], stacks=("dev",)) -> None:
        for name, program in programs.items():
            self[name] = project = Shop(self.folder / name)
            project.edit("shop", name, "Pulumi.yaml")
            project.write(program)
            for stack in stacks:
                (project.folder / f"Pulumi.{stack}.yaml").write_text("config: {}\n")

    def deployed(self, stack: str = "dev") -> dict[str, dict]:
        """The outputs of each stack that has resources."""
        opened = {name: OpenProject(project.folder) for name, project in self.items()}
        states = {
            name: each.open(stack).snapshot(reveal=True)
            for name, each in opened.items()
            if stack in each.stack_names()
        }
        return {name: state.outputs for name, state in states.items() if state.records}


@pytest.fixture
async def projects(tmp_path, backend):
    made = Projects(tmp_path / "platform")
    yield made
    for project in made.values():
        await project.close()
