"""JavaScript and TypeScript programs on Bun."""

import pytest

from engine.model.errors import StackdeckError
from tests.e2e.languages.test_nginx import summary
from tests.support import languages, sdks
from tests.support.projects import Shop, changes

PROGRAM = """\
import * as pulumi from "@pulumi/pulumi";
import { readFileSync } from "node:fs";
import { size } from "./parts";

const word = ["open", "sesame"].join("-");
pulumi.secret(word);
console.log(word);
export const all = [size, readFileSync("one.txt", "utf8"), await Bun.file("two.txt").text()];
"""


@pytest.fixture
def site(offline_shop, monkeypatch):
    languages.use("bun", monkeypatch)
    sdks.link_node_modules(offline_shop.folder)
    files = {
        "Pulumi.yaml": "name: shop\nruntime: bun\n",
        "package.json": '{"type": "module"}',
        "index.ts": PROGRAM,
        "parts.ts": "export const size: number = 3;\n",
        "one.txt": "one",
        "two.txt": "two",
    }
    for name, text in files.items():
        (offline_shop.folder / name).write_text(text)
    return offline_shop


async def test_what_a_program_imports_or_reads_is_in_the_basis_and_its_secrets_are_masked(site):
    plan = await site.preview()

    assert plan.new_outputs == {"all": [3, "one", "two"]}
    assert [each.message for each in plan.diagnostics] == ["[secret]"]
    assert {"index.ts", "parts.ts", "one.txt", "two.txt", ".env"} <= plan.basis.sources.keys()

    site.edit("3", "4", "parts.ts")
    with pytest.raises(StackdeckError, match=r"parts\.ts has changed"):
        await site.stack.apply(plan)
    await site.up()
    assert (await site.preview()).old_outputs == {"all": [4, "one", "two"]}


@pytest.mark.parametrize(
    ("code", "headline"),
    [
        ("interface Gone {\n}\nexport const size = 1;\nthrow new Error('no stock');", "parts.ts:4: no stock"),
        ("\nexport const size = ;", "parts.ts:2: Unexpected ;"),
        ("\nexport const size = ;\nconst more = ;\nconst a = 1; const a = 2;", "parts.ts:2: Unexpected ;"),
        ("\nexport { size } from 'absent';", "parts.ts:2: the module 'absent' can't be found"),
    ],
)
async def test_an_error_names_its_line(site, code, headline):
    (site.folder / "parts.ts").write_text(code)

    [error] = (await site.stack.preview()).errors

    assert error.headline == headline


async def test_an_option_for_node_is_refused_by_name(site):
    (site.folder / "Pulumi.yaml").write_text(
        "name: shop\nruntime: {name: bun, options: {nodeargs: --inspect}}\n"
    )

    [error] = (await site.stack.preview()).errors

    assert '"nodeargs"' in error.message


async def test_the_typescript_template_plans_as_it_does_on_node(shop, tmp_path, monkeypatch):
    sdks.use(sdks.node_environment(), monkeypatch)
    languages.use("bun", monkeypatch)
    node, bun = (
        Shop(sdks.nginx_project(name, tmp_path / name).parent) for name in ("javascript", "typescript")
    )
    (bun.folder / "Pulumi.yaml").write_text("name: shop\nruntime: bun\n")
    try:
        plan = await bun.preview()
        assert summary(plan) == summary(await node.preview())
        lines = (bun.folder / "index.ts").read_text().splitlines()
        for step in (step for step in plan.steps if step.urn.name == "nginx"):
            assert step.urn.type.rpartition(":")[2] in lines[step.location.line - 1]
        await bun.up()
        assert changes(await node.preview()) == {}
    finally:
        await node.close()
        await bun.close()


async def test_the_second_preview_is_empty_with_an_unset_output(site):
    (site.folder / "index.ts").write_text(
        'import * as pulumi from "@pulumi/pulumi";\n'
        'const a = new pulumi.CustomResource("pulumi:index:Stash", "a", { input: 1, wood: undefined });\n'
        'export const wood = a.wood.apply((wood) => wood ?? "pine");\n'
    )
    await site.up()

    assert (await site.preview()).new_outputs == {"wood": "pine"}
