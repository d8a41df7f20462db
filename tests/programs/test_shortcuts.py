"""The shortcuts give the same answers as the stock SDK, on each version, and one that doesn't fit drops out alone."""

import asyncio
import logging
import shutil

import pulumi
import pytest

from engine.programs.python.runner import PythonRunner
from tests.programs.conftest import ProgramHarness
from tests.programs.test_python import COMPONENTS, MANIFEST, SITE, SPELLINGS
from tests.support.python_sdks import OTHER_VERSIONS, make_venv, number

ALL = (
    *("socket link", "no debug messages", "no unused URNs", "no thread per resource", "stack first"),
    *(
        "direct copies of options",
        "short stack traces",
        "cached types",
        "plain inputs at once",
        "outputs on demand",
    ),
)
PROGRAM = f"""{SPELLINGS}{COMPONENTS}
import asyncio, enum, importlib.metadata

def label(args):
    return pulumi.ResourceTransformResult({{**args.props, "metadata": {{"name": args.name}}}}, args.opts)

options = pulumi.ResourceOptions(transforms=[label], protect=True, depends_on=[site], aliases=["old"])
k8s.core.v1.Secret("transformed", string_data={{"key": "value"}}, opts=options)

# The SDK reads a value after the program's last line, so both get the second.
shared = {{"turn": "first"}}
k8s.core.v1.ConfigMap("early", data=shared)
shared["turn"] = "second"
changed = k8s.core.v1.ConfigMap("changed", data=shared, metadata={{"labels": {{"a_b": "c"}}}})

class Colour(str, enum.Enum):
    RED = "red"

class Holder(pulumi.CustomResource):
    def __init__(self, name, inputs):
        super().__init__("test:index:Holder", name, inputs)
        self.original, self.colour = self.colour, "replaced"

held = {{"colour": Colour.RED, "pair": (1, [2.5, None]), "large": 2**60, "file": pulumi.StringAsset("a")}}
holder = Holder("holder", held)
pulumi.export("holder", [holder.original, holder.colour, holder.pair, holder.large])

async def later(text):
    await asyncio.sleep(0)
    return k8s.core.v1.ConfigMap("awaited", data={{"text": text}}).data

changed.metadata.labels["a_b"].apply(later).apply(lambda data: k8s.core.v1.ConfigMap("last", data=data))
pulumi.export("status", changed.immutable)
pulumi.export("invoked", pulumi.runtime.invoke("shop:index:echo", {{"n": 1}}).value)
pulumi.log.warn("careful", first)
print(importlib.metadata.version("pulumi"))
"""


@pytest.fixture
def fresh(tmp_path, caplog):
    """With a warm parent of its own, so that the log has its shortcuts."""
    caplog.set_level(logging.DEBUG, "engine.programs.python")
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as loop:
        harness = ProgramHarness(tmp_path / "shop", loop, PythonRunner())
        harness.write("web.yaml", MANIFEST)
        harness.write("parts/site.py", SITE)
        yield harness
        loop.run(harness.runner.close())


def answer(recorded):
    warnings = [each for each in recorded.diagnostics if each.urn]
    return recorded.goals, recorded.outputs, recorded.invokes, recorded.result, warnings, recorded.printed


def on_stock(harness, monkeypatch, **settings):
    with monkeypatch.context() as patch:
        patch.setenv("STACKDECK_STOCK_SDK", "1")
        harness.loop.run(harness.runner.close())
        return harness.run(**settings)


@pytest.mark.parametrize(
    "sdk", ["pinned", *(pytest.param(each, marks=pytest.mark.slow) for each in OTHER_VERSIONS)]
)
def test_the_shortcuts_register_the_same_as_the_stock_sdk_in_a_new_process(fresh, sdk, monkeypatch, caplog):
    make_venv(fresh.folder / "venv", sdk=sdk)
    fresh.run(PROGRAM)
    fast = [fresh.run(preview=preview) for preview in (True, False)]
    logged = list(caplog.messages)

    stock = [on_stock(fresh, monkeypatch, preview=preview) for preview in (True, False)]

    assert list(map(answer, fast)) == list(map(answer, stock))
    assert len(fast[1].goals) == 17
    assert fast[0].goals["early"].inputs["data"] == {"turn": "second"}
    assert fast[0].printed == [number(sdk)]
    assert caplog.messages[len(logged) :] == ["SDK shortcuts in use: none"] * 2
    # A later SDK may cost speed, but never an answer.
    assert sdk == "newest" or logged == [f"SDK shortcuts in use: {', '.join(ALL)}"]


# The shortcut that no longer fits, and an edit of the SDK: a file, a text in it, and what replaces that.
CHANGES = {
    "a function is renamed": ("short stack traces", "resource.py", "_get_stack_trace", "_capture_stack"),
    "a function gives another result": (
        *("plain inputs at once", "rpc.py", "for k in value:"),
        "for k in [each for each in value if value[each] is not None]:",
    ),
    "a new rule that the sample doesn't reach": (
        *("plain inputs at once", "rpc.py", "if typ is Any:"),
        "if typ is Any or (typ is bytes and _types.is_output_type(typ)):",
    ),
    "a skipped value comes into use": (
        *("no unused URNs", "resource.py", "return monitor.RegisterResource(req)"),
        "return mock_urn.lower() and monitor.RegisterResource(req)",
    ),
}


def edit_sdk(harness, name, old, new):
    copy = shutil.copytree(pulumi.__path__[0], make_venv(harness.folder / "venv") / "pulumi")
    file = copy / "runtime" / name
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("change", CHANGES)
def test_a_shortcut_that_does_not_fit_drops_out_alone(fresh, change, monkeypatch, caplog):
    unfit, *edit = CHANGES[change]
    edit_sdk(fresh, *edit)

    fast = fresh.run(PROGRAM)

    in_use, left_out = caplog.messages
    assert in_use == f"SDK shortcuts in use: {', '.join(name for name in ALL if name != unfit)}"
    assert left_out.startswith(f'SDK shortcut "{unfit}" is left out: ')
    assert answer(fast) == answer(on_stock(fresh, monkeypatch))


def test_the_shortcuts_fit_when_the_sdk_raises_before_a_failure_reaches_the_outputs(fresh, caplog):
    at_once = "resolve(None, False, False, None, exn)"
    later = "asyncio.get_event_loop().call_later(0.05, resolve, None, False, False, None, exn)"
    edit_sdk(fresh, "rpc.py", at_once, later)

    fresh.run(PROGRAM)

    assert caplog.messages == [f"SDK shortcuts in use: {', '.join(ALL)}"]


def test_debug_names_the_shortcuts(offline_shop):
    assert f"SDK shortcuts in use: {', '.join(ALL)}" in offline_shop.run("preview", "--debug").stderr
