"""`preview`, `up` and their kin without a terminal: flags, streams, statuses and JSON."""

import asyncio
import re

import pytest

from tests.e2e.kubernetes.helpers import objects, uids, write


async def test_preview_json_has_pulumis_shape(shop, cli):
    program = """
        ConfigMap("same")
        ConfigMap("updated", metadata={"name": "updated"}, data={"v": "one", "dropped": "x"})
        Secret("replaced", string_data={"v": pulumi.Config().require_secret("password")})
        ConfigMap("deleted", data={"old": "1"})
        print("a word from the program")
        """
    write(shop, program)
    shop.stack.set_config("password", "planted-one", secret=True)
    await shop.up()
    shop.edit('"one", "dropped"', '"two", "added"')
    shop.edit('"deleted", data={"old"', '"created", data={"new"')
    shop.stack.set_config("password", "planted-two", secret=True)

    done = await asyncio.to_thread(cli, "preview", "--json")

    plan = done.json
    steps = {step["urn"].rpartition("::")[2]: step for step in plan["steps"]}
    assert {name: step["op"] for name, step in steps.items()} == {
        "shop-dev": "same",
        "updated": "update",
        "replaced": "replace",
        "created": "create",
        "deleted": "delete",
    }
    assert plan["changeSummary"] == {"create": 1, "update": 1, "replace": 1, "delete": 1, "same": 2}
    assert plan["config"] == {"shop:password": "[secret]"}
    assert plan["diagnostics"] == [{"message": "a word from the program", "severity": "info"}]
    assert {path: each["kind"] for path, each in steps["updated"]["detailedDiff"].items()} == {
        "data.v": "update",
        "data.dropped": "delete",
        "data.added": "add",
    }
    assert steps["updated"]["newState"]["sourcePosition"] == "project:///__main__.py#5"
    assert steps["replaced"]["replaceReasons"] == ["data"]
    assert steps["replaced"]["newState"]["inputs"]["data"] == "[secret]"
    assert ("oldState" in steps["created"], "newState" in steps["deleted"]) == (False, False)
    assert "planted" not in done.stdout + done.stderr

    again = (await asyncio.to_thread(cli, "preview", "--json", "--show-sames")).json
    assert (again["planId"], len(again["steps"])) == (plan["planId"], 6)


def test_a_failed_preview_is_status_1_saves_no_plan_and_is_still_json(offline_shop, cli):
    offline_shop.write("{}['port']")

    done = cli("preview", "--json", "--save-plan", "plan.json", status=1)

    assert done.json["diagnostics"][0]["message"] == "__main__.py:3: KeyError: 'port'"
    assert "planId" not in done.json
    assert "__main__.py:3 │ {}['port']" in done.stderr
    assert not (offline_shop.folder / "plan.json").exists()


def test_results_go_to_stdout_and_the_rest_to_stderr_without_colour(offline_shop, cli):
    offline_shop.write('print("a word\\x1b[31m")\npulumi.export("greeting", "[bold]hello")')

    done = cli("up", "--yes")

    assert "greeting: " in done.stdout
    assert "[bold]hello" in done.stdout
    assert "Update 1 succeeded" in done.stdout
    assert "a word" in done.stderr
    assert "a word" not in done.stdout
    assert 'Stack "shop-dev" created' in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "command", ["up", "up --skip-preview", "destroy", "refresh", "rollback 1", "import a:b:c d e"]
)
def test_what_needs_a_yes_fails_before_the_program_runs(offline_shop, cli, command):
    offline_shop.write("open('ran', 'w')")

    done = cli(*command.split(), status=1)

    assert (done.stdout, "Add --yes" in done.stderr) == ("", True)
    assert not (offline_shop.folder / "ran").exists()


@pytest.mark.parametrize(
    "flags",
    [
        "--plan Pulumi.yaml --target x",
        "--plan Pulumi.yaml --refresh",
        "--plan missing.json",
        "--skip-preview --accept-renames",
        "--parallel 0",
    ],
)
def test_flags_that_cant_be_honoured_are_refused(offline_shop, cli, flags):
    assert "Error: " in cli("up", "--yes", *flags.split(), status=2).stderr
    assert offline_shop.stack.history() == []


def test_a_failed_update_is_status_1(offline_shop, cli):
    offline_shop.write("assert pulumi.runtime.is_dry_run(), 'only in the update'")

    done = cli("up", "--yes", status=1)

    assert "Update 1 failed" in done.stdout
    assert "only in the update" in done.stderr


def test_an_object_that_was_made_but_never_ready_is_not_reported_as_no_change(shop, cluster, cli):
    write(shop, "pass")
    cli("up", "--yes")
    program = """
        waits = {"pulumi.com/waitFor": "condition=Never", "pulumi.com/timeoutSeconds": "1"}
        slow = ConfigMap("slow", metadata={"name": "slow", "annotations": waits})
        ConfigMap("next", opts=pulumi.ResourceOptions(depends_on=[slow]))
        """
    write(shop, program)

    done = cli("up", "--yes", status=1)

    assert list(objects(shop, cluster)) == ["slow"]
    assert re.fullmatch(r"Update 2 failed in [\d.]+ s", done.stdout.splitlines()[-1])
    assert 'ConfigMap "next" skipped: it needs ConfigMap "slow"' in done.stderr
    for arguments in ["history"], ["history", "2"]:
        assert re.fullmatch(r"2 +update +failed .* s +\S+ *", cli(*arguments).stdout.splitlines()[1])


@pytest.mark.parametrize("edited", ['"after"', '"before", opts=pulumi.ResourceOptions(protect=True)'])
def test_a_change_in_the_state_is_not_also_counted_as_unchanged(shop, cli, edited):
    write(shop, 'ConfigMap("before", data={"size": "1"})')
    cli("up", "--yes")
    shop.edit('"before"', edited)

    shown = cli("preview", "--accept-renames").stdout

    assert shown.endswith("\n1 to change in the state · 1 unchanged\n")
    for arguments in ["up", "--yes", "--accept-renames"], ["history"]:
        assert "1 changed in the state · 1 unchanged" in cli(*arguments).stdout


def test_an_update_of_outputs_alone_is_not_called_no_changes(shop, cli):
    write(shop, 'pulumi.export("key", pulumi.Output.secret("kept")); pulumi.export("size", 1)')
    cli("up", "--yes")
    shop.edit('"size", 1', '"size", 2')

    for arguments in ["up", "--yes"], ["history"], ["history", "--diff", "1", "2"]:
        assert "1 output changed" in cli(*arguments).stdout
    for command in "up", "refresh":
        assert "no changes" in cli(command, "--yes", "--skip-preview").stdout.splitlines()[-1]


def test_scope_flags_reach_the_engine(shop, cluster, cli):
    write(shop, 'for name in "abc": ConfigMap(name, metadata={"name": name})')
    cli("up", "--yes", "--skip-preview", "--exclude", "**::c", "--parallel", "1")
    before = uids(shop, cluster)
    assert before.keys() == {"a", "b"}

    shown = cli("up", "-y", "-t", "**::a", "--replace", "**::a", "--diff").stdout
    assert "deleted first, even if the program then fails" in shown
    after = uids(shop, cluster)
    assert (after.keys(), after["a"] == before["a"], after["b"] == before["b"]) == ({"a", "b"}, False, True)

    cluster.delete(shop.path("configmaps", "a"))
    assert "no changes were expected" in cli("refresh", "--yes", "--expect-no-changes", status=1).stderr
    assert "1 to create" in cli("rollback", "1", "--refresh", "--preview-only").stdout
    assert "no changes" in cli("rollback", "1", "--refresh", "--preview-only", "--exclude", "**::a").stdout
    assert "Preview of shop/dev (destroy)" in cli("destroy", "--preview-only").stdout
    assert (list(objects(shop, cluster)), len(shop.stack.history())) == (["b"], 2)


def test_the_folder_and_the_stack_may_come_before_or_after_the_command(
    offline_shop, cli, tmp_path, monkeypatch
):
    cli("stack", "init", "prod")
    monkeypatch.chdir(tmp_path)

    assert "shop/dev" in cli("-C", "shop", "destroy", "--preview-only", "-s", "dev").stdout
    assert "shop/prod" in cli("destroy", "--preview-only", "--cwd", "shop").stdout
    assert "The stacks: dev, prod" in cli("-C", "shop", "-s", "qa", "preview", status=1).stderr
