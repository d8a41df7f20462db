"""The commands on a guarded stack, on a real pty and without one."""

import json
import sys

import pytest

from engine.api.project import OpenProject
from tests.e2e.kubernetes.helpers import objects, write
from tests.support.gitops import CLAIM

KEY = "stackdeck:guarded"
NAME = 'Type "dev" to confirm:'
NAME_OR_DETAILS = 'Type "dev" to confirm, or "details":'
PART = "urn:pulumi:dev::shop::shop:index:Part::a"


@pytest.fixture
async def guarded(offline_shop):
    offline_shop.stack.set_config(KEY, "true")
    offline_shop.write('pulumi.ComponentResource("shop:index:Part", "a")')
    await offline_shop.up()
    return offline_shop


def stored(backend):
    return {path: path.read_bytes() for path in backend.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "question"),
    [
        ("up", NAME_OR_DETAILS),
        ("up --yes --skip-preview", NAME),
        ("refresh --yes", NAME_OR_DETAILS),
        ("destroy --yes", NAME_OR_DETAILS),
        ("rollback 1 --yes", NAME_OR_DETAILS),
        (f"state delete {PART} --yes", NAME),
        (f"state rename {PART} b --yes", NAME),
        ("state protect --all", NAME),
        ("stack rm --force --yes", NAME),
        ("stack rename other", NAME),
        ("stack import --file export.json", NAME),
        (f"config set {KEY} false", NAME),
        (f"config rm --path {KEY}", NAME),
        (f"config set-all --plaintext a=b --plaintext {KEY}=false", NAME),
        (f"config rm-all a {KEY}", NAME),
        (f"up --yes --config {KEY}=false", NAME),
    ],
)
def test_yes_is_not_enough_on_a_terminal(guarded, backend, terminal, command, question):
    (guarded.folder / "export.json").write_bytes(guarded.stack.export_state())
    before = stored(backend)
    running = terminal(*command.split())
    running.answer(question, "yes")

    assert running.status() == 1
    assert "shop/dev is guarded." in running.text
    assert running.text.endswith("not approved, so nothing was changed")
    assert stored(backend) == before
    assert guarded.stack.is_guarded()


def test_the_name_turns_the_guard_off_and_other_config_needs_none(guarded, terminal):
    assert terminal("config", "set", "size", "2").status() == 0
    lifting = terminal("config", "rm", KEY)
    lifting.answer(f"Turn the guard off? {NAME}", "dev")
    assert lifting.status() == 0
    assert guarded.stack.config() == {"shop:size": "2"}


def test_without_a_terminal_yes_approves(guarded, cli, terminal):
    assert terminal("state", "protect", "--all", "--yes", "--non-interactive").status() == 0
    cli("state", "unprotect", "--all", "--yes")
    assert "needs confirmation" in cli("destroy", status=1).stderr
    cli("destroy", "--yes")
    assert not guarded.stack.snapshot().records


def test_a_wrong_value_is_not_stored_and_stops_a_destroy(guarded, cli):
    for arguments in [KEY, "yes"], ["--secret", KEY, "true"], ["--path", f"{KEY}.on", "true"]:
        assert "must be true or false" in cli("config", "set", *arguments, status=1).stderr
    assert guarded.stack.is_guarded()

    (guarded.folder / "Pulumi.dev.yaml").write_text(f"config:\n  {KEY}: ture\n")
    assert "must be true or false" in cli("destroy", "--yes", status=1).stderr
    cli("config", "set", KEY, "true")
    assert guarded.stack.is_guarded()


def test_a_lock_is_removed_by_name_when_the_config_cant_be_read(guarded, backend, terminal):
    (guarded.folder / "Pulumi.dev.yaml").write_text("config: [")
    lock = backend / ".pulumi/locks/organization/shop/dev/other.json"
    lock.parent.mkdir(parents=True, exist_ok=True)
    holder = {"pid": 1, "username": "ci", "hostname": "elsewhere", "timestamp": "2025-01-01T00:00:00Z"}
    lock.write_text(json.dumps(holder))

    cancel = terminal("cancel", "--yes")
    cancel.answer(NAME, "dev")

    assert cancel.status() == 0
    assert "shop/dev is treated as guarded" in cancel.text
    assert not guarded.stack.holders()


async def test_a_saved_plan_takes_the_name_even_if_it_doesnt_record_the_guard(guarded, terminal):
    data = guarded.stack.dump_plan(await guarded.preview())
    assert guarded.stack.load_plan(data, "plan").is_guarded
    document = json.loads(data)
    del document["guarded"]
    (guarded.folder.parent / "plan.json").write_text(json.dumps(document))

    up = terminal("up", "--plan", "../plan.json", "--yes")
    up.answer(NAME_OR_DETAILS, "dev")

    assert up.status() == 0
    assert "loses stored data" not in up.text
    assert len(guarded.stack.history()) == 2


def test_a_question_about_several_stacks_takes_each_guarded_name(guarded, terminal):
    project = OpenProject(guarded.folder)
    for name in "open", "prod":
        project.create_stack(name)
    project.open("prod").set_config(KEY, "true")
    script = """
import click
from tui.cli.opening import open_project
from tui.cli.options import common_options
from tui.cli.terminal import confirm

@click.command()
@common_options
def move():
    confirm("Move?", yes=True, stacks=[open_project().open(name) for name in ("dev", "open", "prod")])

move()
"""
    move = terminal(command=[sys.executable, "-P", "-c", script])
    move.answer(NAME, "dev")
    move.answer('Type "prod" to confirm:', "prod")
    assert move.status() == 0


async def test_the_name_accepts_a_loss_only_at_a_prompt_that_mentions_it(shop, cluster, terminal):
    shop.stack.set_config(KEY, "true")
    shop.write(CLAIM)
    await shop.up()
    shop.edit('"first"', '"second"')
    unattended = terminal("up", "--yes", "--non-interactive")
    assert unattended.status() == 1
    assert "loses stored data, which was not approved" in unattended.text

    up = terminal("up", "--yes")
    up.see("shop/dev is guarded.\nThis loses stored data.\nUpdate shop/dev?")
    up.answer(NAME_OR_DETAILS, "dev")
    assert up.status() == 0
    assert cluster.get(shop.path("persistentvolumeclaims", "second"))


@pytest.mark.parametrize(
    ("answer", "made"), [("all", {"first", "second"}), ("dev all", {"first", "second", "third", "fourth"})]
)
def test_a_step_that_the_preview_couldnt_show_takes_the_name(shop, cluster, terminal, answer, made):
    shop.stack.set_config(KEY, "true")
    write(
        shop,
        """
        def then(name):
            return lambda _: ConfigMap(name, metadata={"name": name}).metadata.uid
        then("first")(None).apply(then("second")).apply(then("third")).apply(then("fourth"))
        """,
    )
    question = 'Do it? Type "dev" to confirm, or "dev all":'
    up = terminal("up", "--yes")
    up.answer(NAME_OR_DETAILS, "dev")
    up.answer(question, "dev")
    up.see('+ create ConfigMap "third"')
    up.answer(question, answer)

    assert up.status() == (0 if "fourth" in made else 1)
    assert objects(shop, cluster).keys() == made


def test_a_move_from_a_guarded_stack_of_another_project_takes_its_name(guarded, projects, terminal):
    projects.add({"apps": ""})
    OpenProject(projects["apps"].folder).create_stack("main")
    move = "state", "move", "--source", "shop/dev", "--dest", "main", PART, "--yes"

    opened = terminal(*move, "--cwd", str(projects["apps"].folder))
    opened.answer(NAME, "dev")

    assert opened.status() == 0
    assert "shop/dev is guarded" in opened.text
    assert PART not in [each.urn for each in guarded.stack.snapshot().records]
