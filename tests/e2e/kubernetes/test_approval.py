"""An update does only what was approved."""

import asyncio
import json

import pytest

from engine.api.project import OpenProject
from engine.api.stack import Controls
from engine.model.errors import StackdeckError, StalePlanError
from tests.e2e.kubernetes.helpers import deployment, objects, step_of, uids, write
from tests.support.projects import changes

PROGRAM = """
import pathlib
text = pathlib.Path("motd.txt").read_text()
ConfigMap("motd", data={"text": text, "level": pulumi.Config().get("level", "info")})
"""


def saved(shop, plan):
    return shop.stack.load_plan(shop.stack.dump_plan(plan), "plan.json")


async def test_a_stale_plan_is_refused_before_the_first_write_and_frees_the_lock(shop, audit):
    write(shop, PROGRAM)
    (shop.folder / "motd.txt").write_text("hello")
    edits = {
        "__main__.py has changed": lambda: shop.edit("import pathlib", 'import pathlib\nConfigMap("unseen")'),
        "names.py has changed": lambda: shop.edit("nginx", "httpd", "names.py"),
        "motd.txt has changed": lambda: shop.edit("hello", "goodbye", "motd.txt"),
        "config has changed": lambda: shop.stack.set_config("level", "debug"),
        "Pulumi.yaml has changed": lambda: shop.edit("runtime", "main: names.py\nruntime", "Pulumi.yaml"),
    }
    for reason, edit in edits.items():
        plan = saved(shop, await shop.preview())
        edit()
        with pytest.raises(StalePlanError, match=reason):
            await shop.stack.apply(plan)
        assert shop.stack.holders() == []
    assert audit.writes() == []
    assert shop.stack.history() == []


def test_a_saved_plan_applies_once_with_the_names_that_it_showed(shop, cluster):
    write(shop, 'ConfigMap("settings")')
    shown = json.loads(shop.run("preview", "--json", "--save-plan", "plan.json").stdout)

    shop.run("up", "--yes", "--plan", "plan.json")
    assert list(objects(shop, cluster)) == [shown["steps"][-1]["newState"]["inputs"]["metadata"]["name"]]

    assert "state has changed" in shop.run("up", "--yes", "--plan", "plan.json", status=1).stderr
    assert (shop.stack.holders(), len(shop.stack.history())) == ([], 1)


async def test_a_plan_of_another_stack_or_a_damaged_one_is_refused(shop, audit):
    write(shop, 'ConfigMap("settings")')
    data = shop.stack.dump_plan(await shop.preview())
    document = json.loads(data)
    damaged = {
        "can't be read|damaged|not valid": data[: len(data) // 2],
        "not a plan": b'{"resourcePlans": {}}',
        "newer": json.dumps(document | {"format": 99}).encode(),
    }
    for reason, bad in damaged.items():
        with pytest.raises(StackdeckError, match=reason):
            shop.stack.load_plan(bad, "plan.json")

    project = OpenProject(shop.folder)
    project.create_stack("prod")
    prod = project.open("prod")
    try:
        with pytest.raises(StalePlanError):
            await prod.apply(prod.load_plan(data, "plan.json"))
    finally:
        await prod.close()
    assert audit.writes() == []


async def test_a_saved_plan_holds_a_replacement_that_another_forces(shop, cluster, audit):
    write(
        shop,
        """
        first = ConfigMap("first", metadata={"name": "first"}, immutable=True, data={"v": "one"})
        ConfigMap("second", metadata={"name": "second"}, immutable=True, data={"of": first.metadata.uid})
        """,
    )
    await shop.up()
    shop.edit('"one"', '"two"')
    plan = saved(shop, await shop.preview())
    assert changes(plan) == {"first": "replace", "second": "replace"}
    audit.requests()

    assert (await shop.stack.apply(plan)).update.succeeded

    assert audit.writes() == [
        ("delete", "second"),
        ("delete", "first"),
        ("patch", "first"),
        ("patch", "second"),
    ]
    assert objects(shop, cluster)["second"]["data"] == {"of": uids(shop, cluster)["first"]}


async def test_an_input_that_differs_from_run_to_run_stops_the_update(shop, audit):
    write(shop, 'import time\nConfigMap("stamp", data={"at": str(time.time())})')

    report = await shop.stack.apply(await shop.preview())

    [error] = (each for each in report.diagnostics if each.is_error)
    assert "data.at is not what the preview saw" in error.headline
    assert audit.writes() == []


async def test_what_an_apply_declares_is_a_new_question(shop, cluster):
    write(
        shop,
        """
        first = ConfigMap("first", metadata={"name": "first"})
        first.metadata.uid.apply(lambda uid: ConfigMap("late", metadata={"name": "late"}, data={"of": uid}))
        """,
    )
    plan = await shop.preview()
    assert changes(plan) == {"first": "create"}
    asked = []

    async def refuse(step):
        asked.append(step.urn.name)
        return False

    report = await shop.stack.apply(plan, controls=Controls(asyncio.Event(), refuse))

    assert (asked, report.update.succeeded) == (["late"], False)
    assert list(objects(shop, cluster)) == ["first"]
    assert changes(await shop.preview()) == {"late": "create"}


def test_headless_a_saved_plan_refuses_what_it_couldnt_show_and_yes_allows_it(shop, cluster):
    write(shop, 'ConfigMap("a").metadata.uid.apply(lambda uid: ConfigMap("late", data={"of": uid}))')
    shop.run("preview", "--save-plan", "../plan.json")
    assert 'ConfigMap "late"' in shop.run("up", "--yes", "--plan", "../plan.json", status=1).stderr
    assert len(objects(shop, cluster)) == 1

    shop.edit('"a"', '"b", data={"other": "inputs"}')
    shop.run("up", "--yes")
    assert sorted(name.partition("-")[0] for name in objects(shop, cluster)) == ["b", "late"]


async def test_a_change_by_hand_after_the_preview_is_not_overwritten_unseen(shop, cluster):
    write(shop, 'Deployment("web", metadata={"name": "web"}, spec=pods(replicas=0))')
    await shop.up()
    shop.edit("replicas=0", "replicas=1")
    plan = await shop.preview()
    assert step_of(plan, "web").changed == (("spec", "replicas"),)
    cluster.patch(shop.path("deployments", "web", "apps/v1"), {"spec": {"replicas": 2}}, "kubectl-edit")

    report = await shop.stack.apply(plan)

    assert "spec.replicas is managed by kubectl-edit" in report.diagnostics[0].headline
    assert deployment(shop, cluster)["spec"]["replicas"] == 2


async def test_a_save_is_one_call_for_a_preview_and_the_programs_own_files_are_none(shop, audit):
    write(shop, 'open("report.txt", "w").write("made by the program")\n\nConfigMap("settings")')
    saves = asyncio.Queue()
    watcher = shop.stack.watcher(lambda: saves.put_nowait(None))

    async def preview():
        watcher.preview_began()
        plan = await shop.stack.preview()
        watcher.preview_ended(plan)
        return plan

    await preview()
    watching = asyncio.create_task(watcher.run())
    try:
        for old, new, errors in ("\n\n", "\n", 0), ('"settings")', '"sett', 1), ('"sett', '"other")', 0):
            # As an editor saves: the file is never seen half written.
            text = (shop.folder / "__main__.py").read_text().replace(old, new)
            (shop.folder / "save.tmp").write_text(text)
            (shop.folder / "save.tmp").replace(shop.folder / "__main__.py")
            await asyncio.wait_for(saves.get(), 30)
            assert len((await preview()).errors) == errors
            (shop.folder / "__main__.py").touch()
            await preview()
            assert saves.empty()
    finally:
        watching.cancel()
        await asyncio.gather(watching, return_exceptions=True)
    assert audit.writes() == []
