"""Real plugins, with their own SDKs, beside the pulumi CLI."""

import json
import shutil

import pytest

from engine.model.plan import Kind
from tests.e2e.kubernetes.helpers import diff_text, step_of
from tests.support.peer import PEER, Pulumi
from tests.support.projects import changes

pytestmark = [
    *PEER,
    pytest.mark.skipif(
        not all(shutil.which(f"pulumi-resource-{name}") for name in ("random", "command")),
        reason="needs pulumi-resource-random and pulumi-resource-command on PATH",
    ),
]

PROGRAM = """
import pulumi_command as command
import pulumi_random as random

pet = random.RandomPet("pet", length=2, keepers={"epoch": "one"})
password = random.RandomPassword("password", length=12, special=False)
random.RandomPassword("second", length=12)
random.RandomInteger("known", min=1, max=9, opts=pulumi.ResourceOptions(import_="5,1,9"))
note = command.local.Command(
    "note",
    create='echo "$TEXT" > "$FILE.txt"; echo made',
    update='echo "$TEXT" > "$FILE.txt"; echo changed',
    delete='rm "$FILE.txt"',
    environment={"FILE": pet.id, "TEXT": "hello", "KEY": password.result},
    triggers=[pet.id],
)
pulumi.export("said", note.stdout)
pulumi.export("password", password.result)
pulumi.export("asked", command.local.run_output(command="echo asked").stdout)
"""


def pulumi_steps(peer) -> dict[str, str]:
    steps = peer.json("preview", "--stack=dev")["steps"]
    return {
        step["urn"].rpartition("::")[2]: step["op"]
        for step in steps
        if step["op"] in ("create", "update", "replace", "delete", "import") and ":Stack::" not in step["urn"]
    }


def notes(shop) -> list[str]:
    return [path.read_text() for path in shop.folder.glob("*.txt")]


async def test_both_plan_the_same_steps_and_take_turns_applying_them(shop):
    shop.write(PROGRAM)
    peer = Pulumi(shop.folder)

    async def agree(expected):
        assert changes(await shop.preview()) == pulumi_steps(peer) == expected

    await agree(dict.fromkeys(["pet", "password", "second", "note"], "create") | {"known": "import"})
    report = await shop.up()
    assert (notes(shop), report.outputs["said"], report.outputs["asked"]) == (["hello\n"], "made", "asked")
    assert len(report.outputs["password"].value) == 12
    assert report.outputs["password"].value not in shop.run("stack", "export").stdout
    await agree({})
    assert not (await shop.preview(kind=Kind.REFRESH)).has_changes

    shop.edit("hello", "goodbye")
    await agree({"note": "update"})
    peer.run("up", "--yes", "--skip-preview", "--stack=dev")
    await agree({})

    shop.edit('"one"', '"two"')
    shop.edit('random.RandomPassword("second", length=12)', "")
    await agree({"pet": "replace", "note": "replace", "second": "delete"})
    assert "one → two  forces a replacement" in diff_text(step_of(await shop.preview(), "pet"))
    await shop.up()
    assert notes(shop) == ["goodbye\n"]
    await agree({})

    shop.edit("echo changed", "echo 'out of ink' >&2; exit 3")
    shop.edit("goodbye", "again")
    assert "out of ink" in shop.run("up", "--yes", status=1).stderr

    shop.run("destroy", "--yes")
    assert notes(shop) == []
    assert not json.loads(peer.run("stack", "export", "--stack=dev"))["deployment"].get("resources")


async def test_a_stack_that_pulumi_made_is_unchanged_and_can_be_destroyed(shop):
    shop.write(
        PROGRAM
        + 'random.RandomId("id", byte_length=4, opts=pulumi.ResourceOptions(provider=random.Provider("own")))'
    )
    Pulumi(shop.folder).run("up", "--yes", "--skip-preview", "--stack=dev")

    assert not (await shop.preview(refresh=True)).has_work

    await shop.up(kind=Kind.DESTROY)
    assert notes(shop) == []
