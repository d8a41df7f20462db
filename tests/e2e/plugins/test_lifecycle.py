"""A plugin's resources, from their create to their delete."""

import json

import pytest

from engine.model.events import StepWaiting
from engine.model.plan import ImportSpec, Kind
from engine.model.values import Secret
from tests.e2e.kubernetes.helpers import diff_text, files_in, refusal, step_of
from tests.e2e.plugins.helpers import write
from tests.support.projects import changes
from tests.support.python_sdks import make_venv

TWO = """
a = Box("a", size=1, wood="oak", tags={"a.b": "x", "c": "y"})
b = Box("b", content=a.serial)
pulumi.export("serial", a.serial)
"""


async def test_create_update_replace_and_delete(shop, plugin):
    write(shop, TWO)
    plan = await shop.preview()
    assert (changes(plan), plugin.boxes()) == ({"a": "create", "b": "create"}, {})
    await shop.stack.apply(plan)
    name = step_of(plan, "a").new.inputs["name"]
    first = plugin.boxes()[name]
    assert [each.get("content") for each in plugin.boxes().values() if each != first] == [first["serial"]]
    assert not (await shop.preview()).has_changes

    shop.edit('"a.b": "x"', '"a.b": "z"')
    plan = await shop.preview()
    assert (changes(plan), step_of(plan, "a").changed) == ({"a": "update"}, (("tags", "a.b"),))
    assert "x → z" in diff_text(step_of(plan, "a"))
    await shop.stack.apply(plan)
    assert plugin.boxes()[name]["tags"] == {"a.b": "z", "c": "y"}

    shop.edit("oak", "ash")
    plan = await shop.preview()
    assert (changes(plan), step_of(plan, "a").reasons) == ({"a": "replace", "b": "update"}, ("wood",))
    plugin.calls()
    report = await shop.stack.apply(plan)
    assert [call for call in plugin.calls() if call.split()[0] in ("create", "update", "delete")] == [
        "create a",
        "update b",
        "delete a",
    ]
    assert name not in plugin.boxes()
    assert report.outputs["serial"] != first["serial"]

    await shop.up(kind=Kind.ROLLBACK, version=2, excludes=("**::b",))
    assert "oak" in [each.get("wood") for each in plugin.boxes().values()]
    await shop.up(kind=Kind.DESTROY)
    assert plugin.boxes() == {}


async def test_an_unknown_value_may_force_a_replacement(shop, plugin):
    write(shop, 'a = Box("a", wood="oak")\nBox("b", wood=a.serial)')
    await shop.up()
    shop.edit('"oak"', '"ash"')

    plan = await shop.preview()

    assert [(step_of(plan, name).op, step_of(plan, name).uncertain) for name in "ab"] == [
        ("replace", False),
        ("replace", True),
    ]


async def test_drift_get_import_and_invoke(shop, plugin):
    write(shop, 'Box("a", name="a", size=1)\nBox("gone", name="gone")')
    await shop.up()
    stranger = plugin.boxes()["a"] | {"name": "stranger", "size": 7}
    for name, box in {
        "a": plugin.boxes()["a"] | {"size": 5},
        "stranger": stranger,
        "other": stranger | {"name": "other"},
    }.items():
        (plugin.folder / "north" / name).write_text(json.dumps(box))
    (plugin.folder / "north/gone").unlink()

    plan = await shop.preview(refresh=True)
    assert changes(plan) == {"a": "update", "gone": "create"}
    assert "5 → 1" in diff_text(step_of(plan, "a"))

    write(
        shop,
        """
        Box("adopted", Options(import_="stranger"), name="stranger", size=8)
        pulumi.export("read", Box("read", Options(id="other")).size)
        asked = pulumi.runtime.invoke("fake:index:look", {"at": [1]}, pulumi.InvokeOptions(version="1.0.0"))
        pulumi.export("asked", asked.value)
        """,
    )
    report = await shop.up(refresh=True)
    assert report.outputs == {"read": 7, "asked": {"aisle": "north", "echo": {"at": [1]}}}
    assert plugin.boxes()["stranger"].items() >= {"size": 8, "serial": stranger["serial"]}.items()

    plan = await shop.preview(kind=Kind.IMPORT, adopt=ImportSpec("fake:index:Box", "mine", "other"))
    code = shop.stack.declaration(plan, step_of(plan, "mine"))
    assert (
        'import pulumi_fake as fake\n\nmine = fake.Box(\n    "mine",\n    name="other",\n    size=7,' in code
    )


async def test_config_reaches_the_plugin_and_secrets_stay_secret(shop, plugin, backend, planted, tmp_path):
    planted.allow(tmp_path / "fake")
    shop.stack.set_config("fake:aisle", "south")
    shop.stack.set_config("fake:token", "open-sesame", secret=True)
    write(shop, 'Box("a", name="a", content=pulumi.Output.secret("crown-jewels"))')
    events = []

    report = await shop.stack.apply(await shop.preview(), events.append)

    assert plugin.boxes("south")["a"]["opener"] == "open-sesame"
    [said] = report.diagnostics
    assert (said.headline, said.severity) == ('Box "a" (__main__.py:4): packed [secret]', "info")
    assert [each.status for each in events if isinstance(each, StepWaiting)] == ["sawing"]
    assert isinstance(step_of(await shop.preview(), "a").old.outputs["content"], Secret)
    stored = b"".join(data for _, data in files_in(backend, shop.folder / "Pulumi.dev.yaml").values())
    assert b"open-sesame" not in stored
    assert b"crown-jewels" not in stored


async def test_an_input_that_becomes_secret_leaves_the_stored_outputs_too(shop, plugin, backend):
    write(shop, 'Box("a", content="crown-jewels")')
    await shop.up()
    shop.edit('"crown-jewels"', 'pulumi.Output.secret("crown-jewels")')

    await shop.up()

    assert "crown-jewels" not in (backend / ".pulumi/stacks/shop/dev.json").read_text()


async def test_settings_that_reach_another_place_replace_the_resources(shop, plugin):
    write(shop, 'Box("a", name="a")\nBox("b", Options(provider=Provider("own", aisle="east")), name="a")')
    await shop.up()
    shop.stack.set_config("fake:token", "harmless")
    assert changes(await shop.preview()) == {}

    shop.stack.set_config("fake:aisle", "south")
    shop.edit("east", "west")
    plan = await shop.preview()
    assert changes(plan) == {"a": "replace", "b": "replace", "own": "replace"}
    assert step_of(plan, "a").reasons == ("its provider's aisle changed",)
    assert (await shop.stack.apply(plan)).update.succeeded
    assert [len(plugin.boxes(aisle)) for aisle in ("north", "south", "east", "west")] == [0, 1, 0, 1]

    shop.stack.set_config("fake:aisle", "nowhere")
    assert "there is no such aisle" in await refusal(shop)


async def test_a_provider_whose_settings_are_unknown_is_not_configured(shop, plugin):
    write(
        shop,
        'late = Options(provider=Provider("late", aisle=Box("a").serial))\nBox("b", late)\nPair("p", 1, late)',
    )

    plan = await shop.preview()

    assert step_of(plan, "b").notes == ("not checked by its provider, whose settings are not known yet",)
    assert plugin.calls().count("configure") == 1
    assert "what is in it is undetermined" in plan.diagnostics[0].message
    shop.run("up", "--yes")
    assert len(plugin.boxes(next(iter(plugin.boxes().values()))["serial"])) == 3


async def test_a_parameterised_package_runs_on_its_base_plugin(shop, plugin):
    write(
        shop,
        """
        from pulumi.runtime.proto import resource_pb2 as pb
        from pulumi.runtime.settings import get_monitor
        async def reference():
            crates = pb.Parameterization(name="crates", version="2.1.0", value=b"pine")
            request = pb.RegisterPackageRequest(name="fake", version="1.0.0", parameterization=crates)
            return get_monitor().RegisterPackage(request).ref
        pulumi.CustomResource("crates:index:Crate", "c", {"name": "c"}, package_ref=reference())
        """,
    )
    await shop.up()
    assert plugin.boxes()["c"]["flavour"] == "pine"
    [provider] = (each for each in shop.stack.snapshot().records if each.urn.is_provider)
    assert (provider.urn.name, provider.inputs["version"]) == ("default_2_1_0", "2.1.0")
    assert provider.inputs["__internal"] == {
        "name": "fake",
        "version": "1.0.0",
        "parameterization": "cGluZQ==",
    }

    shop.run("destroy", "--yes")
    assert plugin.boxes() == {}


async def test_a_plugin_builds_a_component_and_answers_its_method(shop, plugin):
    write(
        shop,
        """
        def tag(args):
            return pulumi.ResourceTransformResult({**args.props, "content": "tagged"}, args.opts)
        base = Box("base", size=3)
        pair = Pair("p", base.size, Options(transforms=[tag], protect=True))
        Box("top", content=pair.serial)
        pulumi.export("label", pair.label(pulumi.Output.secret("two")))
        """,
    )
    plan = await shop.preview()
    assert changes(plan) == dict.fromkeys(["base", "p", "p-l", "p-r", "top"], "create")
    left = step_of(plan, "p-l").new
    assert (str(left.location), left.parent.name, left.protect) == ("__main__.py:7", "p", True)
    assert "base" in [urn.name for urn in left.dependencies]

    report = await shop.stack.apply(plan)
    boxes = {name.rpartition("-")[0]: box for name, box in plugin.boxes().items()}
    assert (boxes["p-l"]["size"], boxes["p-r"]["content"], boxes["top"]["content"]) == (
        3,
        "tagged",
        boxes["p-l"]["serial"],
    )
    assert report.outputs == {"label": Secret("fake:index:Pair/label of two")}
    plan = await shop.preview()
    assert not plan.has_changes
    assert {"p-l", "p-r"} <= {urn.name for urn in step_of(plan, "top").new.needs()}

    shop.edit('Pair("p"', 'Pair("broken"')
    assert (await shop.stack.preview()).errors[
        0
    ].headline == 'Pair "broken" (__main__.py:7): size: is too large for a pair'


@pytest.mark.parametrize(
    ("sdk", "extra"),
    [
        ("pinned", 'Box("extra")'),
        ("pinned", 'Pair("extra", 1)'),
        pytest.param("3.150", 'Box("extra")', marks=pytest.mark.slow),
    ],
)
def test_yes_does_not_approve_a_create_that_the_plan_lacks(shop, plugin, sdk, extra):
    make_venv(shop.folder / "venv", sdk=sdk)
    write(shop, f'Box("a", name="a")\nif not pulumi.runtime.is_dry_run(): {extra}')

    done = shop.run("up", "--yes", status=1)

    assert "the plan doesn't have this create" in done.stdout + done.stderr
    assert set(plugin.boxes()) <= {"a"}


async def test_a_component_that_is_removed_is_a_delete_though_the_preview_skips_an_apply(shop, plugin):
    write(shop, 'Pair("p", 1)')
    await shop.up()

    write(shop, 'Box("a").serial.apply(lambda serial: Box("late", content=serial))')

    assert changes(await shop.preview()) == {"a": "create"} | dict.fromkeys(["p", "p-l", "p-r"], "delete")


@pytest.mark.slow
def test_on_an_sdk_without_stack_traces_a_resource_in_an_apply_takes_a_second_update(shop, plugin):
    make_venv(shop.folder / "venv", sdk="3.150")
    write(shop, 'Box("a", name="a").serial.apply(lambda serial: Box("late", name="late", content=serial))')

    shop.run("up", "--yes", status=1)
    assert list(plugin.boxes()) == ["a"]

    shop.run("up", "--yes")
    assert sorted(plugin.boxes()) == ["a", "late"]


@pytest.mark.parametrize("sdk", ["pinned", pytest.param("3.260", marks=pytest.mark.slow)])
async def test_the_outputs_of_a_create_that_is_left_out_are_unknown(shop, plugin, sdk):
    make_venv(shop.folder / "venv", sdk=sdk)
    write(
        shop,
        """
        kept, left = Box("kept", name="kept", size=1), Box("left", size=2)
        pulumi.export("kept", kept.size)
        pulumi.export("size", left.size)
        pulumi.export("serial", left.serial.apply(str.upper))
        """,
    )

    report = await shop.up(excludes=("**::left",))

    assert (report.outputs, list(plugin.boxes())) == ({"kept": 1}, ["kept"])
