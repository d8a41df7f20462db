"""A project with two hosts, and programs on the typed classes."""

import json
import textwrap

import pytest
import yaml

from engine.operations.sdks import add_built_in_sdk
from engine.project.project import load_project


class Fleet:
    """The hosts `one` and `two` are the group `web`. A program has the home of the first as HOME."""

    def __init__(self, shop, servers) -> None:
        self.shop = shop
        self.one, self.two = servers(), servers()
        add_built_in_sdk(load_project(shop.folder), "hosts")
        self.list_hosts(one=self.one, two=self.two)

    def list_hosts(self, **servers) -> None:
        targets = [
            {"name": name, "config": {"ssh": each.options}, "vars": {"home": str(each.home)}}
            for name, each in servers.items()
        ]
        inventory = {"groups": [{"name": "web", "targets": targets, "vars": {"role": "front"}}]}
        (self.shop.folder / "inventory.yaml").write_text(yaml.safe_dump(inventory))

    def add(self, name: str, text) -> None:
        """A file of a module. Anything but text is written as JSON."""
        (file := self.shop.folder / "site-modules" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n") if isinstance(text, str) else json.dumps(text))

    def run(self, *arguments: str, **details):
        return self.shop.run("hosts", *arguments, **details)

    def json(self, *arguments: str, **details):
        return json.loads(self.run(*arguments, "--format", "json", **details).stdout)

    def write(self, program: str) -> None:
        """Its own first line is line 4."""
        head = f"import stackdeck_hosts as hosts; HOME = {str(self.one.home)!r}\n"
        self.shop.write(head + textwrap.dedent(program).lstrip("\n"))


@pytest.fixture
def fleet(offline_shop, servers):
    return Fleet(offline_shop, servers)


def changes(plan) -> dict[str, str]:
    return {step.urn.name: str(step.op) for step in plan.changes if step.record.is_physical}
