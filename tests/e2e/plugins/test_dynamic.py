"""Providers that are code in the program."""

import pytest

from engine.model.plan import Kind
from tests.support.projects import changes
from tests.support.sdks import link_node_modules, node_environment, use

PYTHON = """
import pathlib
from pulumi.dynamic import CreateResult, DiffResult, Resource, ResourceProvider, UpdateResult

class Notes(ResourceProvider):
    def configure(self, request):
        self.folder = pathlib.Path(request.config.require("folder"))

    def create(self, inputs):
        if inputs["text"] == "boom":
            raise ValueError("no room for it")
        (self.folder / inputs["file"]).write_text(inputs["text"] + "!")
        return CreateResult("constant", inputs)

    def diff(self, id_, old, new):
        moved = old["file"] != new["file"]
        return DiffResult(moved or old["text"] != new["text"], ["file"] if moved else [])

    def update(self, id_, old, new):
        return UpdateResult(self.create(new).outs)

    def delete(self, id_, state):
        (self.folder / state["file"]).unlink()

class Note(Resource):
    def __init__(self, name, **inputs):
        super().__init__(Notes(), name, inputs)
"""

NODE = """
const pulumi = require("@pulumi/pulumi");

class Notes {
  async configure(request) { this.folder = request.config.require("folder"); }
  async create(inputs) {
    if (inputs.text === "boom") throw new Error("no room for it");
    require("fs").writeFileSync(`${this.folder}/${inputs.file}`, inputs.text + "!");
    return { id: "constant", outs: inputs };
  }
  async diff(id, old, now) {
    const moved = old.file !== now.file;
    return { changes: moved || old.text !== now.text, replaces: moved ? ["file"] : [] };
  }
  async update(id, old, now) { return { outs: (await this.create(now)).outs }; }
  async delete(id, state) { require("fs").unlinkSync(`${this.folder}/${state.file}`); }
}

new pulumi.dynamic.Resource(new Notes(), "note", { file: "one", text: pulumi.secret("hush-hush") });
"""


@pytest.fixture(params=["python", "nodejs"])
def files(request, shop, monkeypatch):
    """Return the file that declares the resource, and the file that defines the provider."""
    if request.param == "python":
        (shop.folder / "notes.py").write_text(PYTHON)
        shop.write('from notes import Note\nNote("note", file="one", text=pulumi.Output.secret("hush-hush"))')
        return "__main__.py", "notes.py"
    use(node_environment(), monkeypatch)
    link_node_modules(shop.folder)
    (shop.folder / "Pulumi.yaml").write_text("name: shop\nruntime: nodejs\n")
    (shop.folder / "package.json").write_text("{}")
    (shop.folder / "index.js").write_text(NODE)
    return "index.js", "index.js"


async def test_its_whole_life(shop, files, tmp_path, backend):
    def written():
        return {path.name: path.read_text() for path in (tmp_path / "notes").iterdir()}

    (tmp_path / "notes").mkdir()
    shop.stack.set_config("folder", str(tmp_path / "notes"))
    plan = await shop.preview()
    assert (changes(plan), written()) == ({"note": "create"}, {})
    await shop.stack.apply(plan)
    assert written() == {"one": "hush-hush!"}
    assert "hush-hush" not in (backend / ".pulumi/stacks/shop/dev.json").read_text()

    shop.edit('"!"', '"?"', files[1])
    shop.edit("hush-hush", "whisper", files[0])
    plan = await shop.preview()
    assert (changes(plan), written()) == ({"note": "update"}, {"one": "hush-hush!"})
    await shop.stack.apply(plan)
    assert written() == {"one": "whisper?"}

    shop.edit('"one"', '"two"', files[0])
    await shop.up()
    assert written() == {"two": "whisper?"}

    shop.edit("whisper", "boom", files[0])
    report = await shop.stack.apply(await shop.preview())
    [error] = (each for each in report.diagnostics if each.is_error)
    assert "no room for it" in error.message
    assert "Traceback" not in error.message

    await shop.up(kind=Kind.DESTROY)
    assert written() == {}
