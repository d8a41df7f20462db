"""The second preview is empty, though the SDKs take an unset output for unknown and mark an exported resource."""

import pytest

from engine.model.values import UNKNOWN
from tests.e2e.kubernetes.helpers import step_of
from tests.e2e.plugins.helpers import write
from tests.support.projects import changes
from tests.support.python_sdks import OTHER_VERSIONS, make_venv
from tests.support.sdks import link_node_modules, node_environment, use

IN_PYTHON = """
a = Box("a", name="a", wood=None)
Box("b", name="b", content=a.wood.apply(lambda wood: wood or "pine"))
pulumi.export("whole", {"boxes": [a]})
pulumi.export("wood", a.wood)
"""
IN_JAVASCRIPT = """
const pulumi = require("@pulumi/pulumi");
const box = (name, inputs) => new pulumi.CustomResource("fake:index:Box", name, inputs, { version: "1.0.0" });
const a = box("a", { name: "a", wood: undefined });
box("b", { name: "b", content: a.wood.apply((wood) => wood ?? "pine") });
exports.whole = { boxes: [a] };
exports.wood = a.wood;
"""


async def assert_second_preview_is_empty(shop, plugin):
    assert step_of(await shop.preview(), "b").new.inputs["content"] is UNKNOWN
    await shop.up()
    assert plugin.boxes()["b"]["content"] == "pine"

    plan = await shop.preview()

    assert (changes(plan), plan.new_outputs) == ({}, plan.old_outputs)


@pytest.mark.parametrize(
    "sdk", ["pinned", "stock", *(pytest.param(each, marks=pytest.mark.slow) for each in OTHER_VERSIONS)]
)
async def test_in_python(shop, plugin, monkeypatch, sdk):
    if sdk == "stock":
        monkeypatch.setenv("STACKDECK_STOCK_SDK", "1")
    else:
        make_venv(shop.folder / "venv", sdk=sdk)
    write(shop, IN_PYTHON)

    await assert_second_preview_is_empty(shop, plugin)


async def test_in_javascript(shop, plugin, monkeypatch):
    use(node_environment(), monkeypatch)
    link_node_modules(shop.folder)
    (shop.folder / "Pulumi.yaml").write_text(
        "name: shop\nruntime: {name: nodejs, options: {typescript: false}}\n"
    )
    (shop.folder / "package.json").write_text("{}")
    (shop.folder / "index.js").write_text(IN_JAVASCRIPT)

    await assert_second_preview_is_empty(shop, plugin)


async def test_an_unset_output_of_a_resource_that_changes_is_unknown(shop, plugin):
    write(shop, IN_PYTHON)
    await shop.up()

    shop.edit('name="a"', 'name="a", size=2')

    assert step_of(await shop.preview(), "b").new.inputs["content"] is UNKNOWN
