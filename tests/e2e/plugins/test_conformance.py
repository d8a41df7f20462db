"""What Pulumi's language conformance suite asks of an engine, on the real SDK and a real plugin."""

import json
import shutil
import sys

import pytest

from engine.model.errors import StackdeckError
from engine.model.plan import Kind, Request
from tests.e2e.plugins.helpers import LAUNCHER, SCRIPT, install_plugin, write
from tests.support.projects import changes
from tests.support.sdks import link_node_modules, node_environment, use

HOOKS = """
def note(args):
    size = (args.new_outputs or args.old_outputs)["size"]
    print("hook:", args.name, size)

def retry(args):
    print("hook:", args.failed_operation, args.errors)
    return len(args.errors) < 2

noted = pulumi.ResourceHook("note", note)
hooks = pulumi.ResourceHookBinding(
    after_create=[noted], before_delete=[noted], on_error=[pulumi.ErrorHook("retry", retry)]
)
"""


def hook_lines(result):
    return [each.message for each in result.diagnostics if each.message.startswith("hook:")]


def resources(shop):
    stored = json.loads(shop.stack.export_state())["deployment"]["resources"]
    return {each["urn"].rpartition("::")[2]: each for each in stored}


async def test_a_program_runs_its_hooks_and_stays_for_those_of_the_deletes(shop, plugin):
    write(shop, HOOKS + 'Box("a", Options(hooks=hooks), size=1)')
    assert hook_lines(await shop.preview()) == []
    assert hook_lines(await shop.up()) == ["hook: a 1"]

    write(shop, HOOKS)
    assert (hook_lines(await shop.up()), plugin.boxes()) == (["hook: a 1"], {})

    write(shop, HOOKS + 'Box("a", Options(hooks=hooks), trouble="refuse")')
    report = await shop.stack.apply(await shop.preview())
    assert not report.update.succeeded
    assert hook_lines(report) == [
        "hook: create ['out of space']",
        "hook: create ['out of space', 'out of space']",
    ]


async def test_a_node_program_stays_for_delete_hooks_unless_it_is_stuck(shop, monkeypatch):
    def declare(line):
        (shop.folder / "index.js").write_text(
            'const pulumi = require("@pulumi/pulumi");\n'
            'const note = new pulumi.ResourceHook("note", (args) => console.log("hook:", args.name));\n'
            "const hooks = { beforeDelete: [note] };\n"
            'const stash = (input) => new pulumi.CustomResource("pulumi:index:Stash", "a", { input }, { hooks });\n'
            f"{line}\n"
        )

    use(node_environment(), monkeypatch)
    link_node_modules(shop.folder)
    (shop.folder / "Pulumi.yaml").write_text(
        "name: shop\nruntime: {name: nodejs, options: {typescript: false}}\n"
    )
    (shop.folder / "package.json").write_text("{}")
    declare("stash(1);")
    assert (await shop.stack.apply(Request())).update.succeeded

    declare("stash(new Promise(() => {}));")
    report = await shop.stack.apply(Request())
    assert (report.update.succeeded, hook_lines(report), "a" in resources(shop)) == (False, [], True)

    declare("")
    report = await shop.stack.apply(Request())
    assert (report.update.succeeded, hook_lines(report), "a" in resources(shop)) == (True, ["hook: a"], False)


async def test_a_dependency_on_a_plugins_component_covers_its_members_without_listing_them(shop, plugin):
    write(
        shop,
        """
        pair = Pair("pair", 1)
        Box("lid", Options(depends_on=[pair]))
        options = pulumi.InvokeOutputOptions(version="1.0.0", depends_on=[pair])
        pulumi.export("aisle", pulumi.runtime.invoke_output("fake:index:where", {}, options)["aisle"])
        """,
    )
    plan = await shop.preview()
    assert "invoke" not in plugin.calls()
    previewing = len(plugin.pids())

    assert (await shop.stack.apply(plan)).outputs == {"aisle": "north"}
    assert resources(shop)["lid"]["dependencies"] == [resources(shop)["pair"]["urn"]]
    assert len(plugin.pids()) == 2 * previewing, "the update has processes of its own"
    plugin.calls()
    await shop.up(kind=Kind.DESTROY)
    assert next(call for call in plugin.calls() if call.startswith("delete")) == "delete lid"


async def test_a_provider_gets_its_identity_and_its_mapped_variables(shop, plugin, tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    monkeypatch.setenv("OTHER_DIR", str(tmp_path / "other"))
    write(
        shop,
        """
        mapped = Options(version="1.0.0", env_var_mappings={"OTHER_DIR": "FAKE_PLUGIN_DIR"})
        providers = [Provider("one"), Provider("two"), pulumi.ProviderResource("fake", "three", {}, mapped)]
        for each in providers:
            options = pulumi.InvokeOutputOptions(provider=each)
            pulumi.export(each._name, pulumi.runtime.invoke_output("fake:index:whoAmI", {}, options)["ref"])
        """,
    )
    report = await shop.up()

    stored = resources(shop)
    assert report.outputs == {
        name: f"{stored[name]['urn']}::{stored[name]['id']}" for name in ("one", "two", "three")
    }
    assert "invoke" in (tmp_path / "other/calls").read_text()


async def test_an_extension_package_is_served_by_its_base_provider_also_without_the_program(shop, plugin):
    write(
        shop,
        """
        ref = pulumi.runtime.register_package("fake", "1.0.0", "", "lids", "2.0.0", "bWludA==", extension=True)
        pulumi.CustomResource("lids:index:Lid", "lid", {"size": 1}, package_ref=ref)
        """,
    )
    await shop.up()

    state, lid = json.loads(shop.stack.export_state()), resources(shop)["lid"]
    assert state["features"] == ["extensionParameterization"]
    assert state["deployment"]["extensions"] == {
        lid["extensionRef"]: {"name": "lids", "version": "2.0.0", "value": "bWludA=="}
    }
    assert ("pulumi:providers:fake::" in lid["provider"], lid["outputs"]["flavour"]) == (True, "mint")
    await shop.close()
    plugin.calls()
    await shop.up(kind=Kind.DESTROY)
    calls = plugin.calls()
    assert calls.index("parameterize") < calls.index("delete lid")


async def test_an_alias_may_name_another_plugins_type(shop, plugin, home):
    install_plugin(home, "other")
    write(shop, 'pulumi.CustomResource("other:index:Box", "a", {"size": 1}, versioned(None))')
    await shop.up()
    before = plugin.boxes()
    write(shop, 'Box("a", Options(aliases=[pulumi.Alias(type_="other:index:Box")]), size=1)')

    plan = await shop.preview()
    await shop.stack.apply(plan)

    assert (changes(plan), plugin.boxes(), resources(shop)["a"]["type"]) == ({}, before, "fake:index:Box")


async def test_a_plugin_may_be_python_source_or_an_executable_in_the_project(shop, plugin_files):
    async def errors():
        return "\n".join(each.headline for each in (await shop.stack.preview()).errors)

    folder = shop.folder / "plugin"
    folder.mkdir()
    shop.edit("runtime: python\n", "runtime: python\npackages: {fake: ./plugin}\n", "Pulumi.yaml")
    await shop.close()
    write(shop, 'Box("a", size=1)')
    assert "has neither pulumi-resource-fake nor PulumiPlugin.yaml" in await errors()
    (folder / "PulumiPlugin.yaml").write_text("runtime: go\n")
    assert 'is source code for "go", which is not supported' in await errors()
    (folder / "PulumiPlugin.yaml").write_text("runtime: python\n")
    shutil.copy(SCRIPT, folder / "__main__.py")
    assert "has no virtual environment" in await errors()
    (folder / "venv").symlink_to(sys.prefix)
    await shop.up()
    assert len(plugin_files.boxes()) == 1

    await shop.close()
    shop.edit("packages: {fake: ./plugin}", "plugins: {providers: [{name: fake, path: .}]}", "Pulumi.yaml")
    (shop.folder / "pulumi-resource-fake").write_text(LAUNCHER)
    (shop.folder / "pulumi-resource-fake").chmod(0o755)
    await shop.up(kind=Kind.DESTROY)
    assert plugin_files.boxes() == {}


async def test_a_type_error_refuses_the_update_but_does_not_hold_up_the_preview(shop):
    shop.edit("runtime: python", "runtime: {name: python, options: {typechecker: mypy}}", "Pulumi.yaml")
    (shop.folder / "__main__.py").write_text("\nsize: int = 'large'\n")
    plan = await shop.preview()

    with pytest.raises(StackdeckError, match=r"__main__.py:2: Incompatible types in assignment"):
        await shop.stack.apply(plan)
    assert shop.stack.history() == []

    shop.edit("int", "str")
    await shop.up()
    assert not (shop.folder / ".mypy_cache").exists()
