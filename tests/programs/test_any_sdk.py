"""What holds on every version of the Python SDK, with the shortcuts and without them."""

import asyncio

import pytest

from engine.model.errors import StackdeckError
from engine.model.values import Secret
from engine.programs.integers import LargeIntegers, unmark
from engine.programs.python.runner import PythonRunner
from engine.programs.translation import Translations
from engine.protocol.wire import read_props, write_props
from tests.programs.conftest import ProgramHarness
from tests.support.python_sdks import OTHER_VERSIONS, make_venv

LARGE = 1234567890123456789


SDKS = [
    pytest.param((sdk, stock), id=f"{sdk} {stock=}", marks=[pytest.mark.slow] if sdk != "pinned" else [])
    for sdk in ("pinned", *OTHER_VERSIONS)
    for stock in (False, True)
]


@pytest.fixture(scope="module", params=SDKS)
def runner(request, tmp_path_factory):
    sdk, stock = request.param
    make_venv(folder := tmp_path_factory.mktemp("venv"), sdk=sdk)
    with pytest.MonkeyPatch.context() as patch, asyncio.Runner(loop_factory=asyncio.new_event_loop) as loop:
        patch.setenv("STACKDECK_STOCK_SDK", str(int(stock)))
        runner = PythonRunner()
        yield folder, loop, runner
        loop.run(runner.close())


@pytest.fixture
def harness(tmp_path, runner):
    (tmp_path / "shop").mkdir()
    harness = ProgramHarness(tmp_path / "shop", *runner[1:])
    harness.options = {"virtualenv": str(runner[0])}
    return harness


def test_only_the_result_of_unsecret_is_reported_as_revealed(harness):
    program = """
    secret = pulumi.Output.secret("swordfish")
    shown = pulumi.Output.unsecret(secret)
    pulumi.export("open", shown)
    pulumi.export("closed", secret)
    pulumi.export("computed", shown.apply(str.upper))
    pulumi.export("inside", {"key": shown})
    pulumi.export("replaced", shown)
    pulumi.export("replaced", "swordfish")
    """

    assert harness.run(program).revealed == {"open": True, "replaced": False}


def test_what_is_computed_from_a_secret_is_masked(harness):
    program = """
    from pulumi import Output
    secret = pulumi.Config().require_secret("token")
    async def later(text):
        return text.upper()
    secret.apply(lambda text: text[::-1]).apply(print)
    secret.apply(later).apply(print)
    secret.apply(lambda text: {"parts": [text[:5]]}).apply(print)
    secret.apply(lambda text: text[2:].encode()).apply(print)
    secret.apply(lambda text: sum(map(ord, text)) * 1001).apply(print)
    Output.all("plain", secret.apply(lambda text: Output.from_input(text[::2]))).apply(print)
    Output.secret(Output.from_input({"key": "made" + "-here"})).apply(print)
    Output.json_loads(Output.secret('{"key": "in-json"}')).apply(print)
    print("plain")
    """

    recorded = harness.run(program, config={"shop:token": "swordfish"}, secret_keys=("shop:token",))

    assert sorted(recorded.printed) == [
        *("['plain', '[secret]']", "[secret]", "[secret]", "[secret]", "b'[secret]'", "plain"),
        *("{'key': '[secret]'}", "{'key': '[secret]'}", "{'parts': ['[secret]']}"),
    ]


def test_a_plain_value_beside_a_secret_is_not_masked(harness):
    program = """
    both = pulumi.Output.all("db.example.com", pulumi.Output.secret("swordfish"))
    both.apply(lambda pair: pair[0])
    both.apply(print)
    """

    assert harness.run(program).printed == ["['db.example.com', '[secret]']"]


def test_what_a_library_renders_with_a_secret_is_not_all_masked(harness):
    harness.write(
        "site-packages/chart.py", "render = lambda output: output.apply(lambda key: ['ConfigMap', key])"
    )
    program = """
    import os, sys
    sys.path.append(os.path.abspath("site-packages"))
    import chart
    chart.render(pulumi.Output.secret("hunter22")).apply(print)
    """

    assert harness.run(program).printed == ["['ConfigMap', '[secret]']"]


def test_transforms_are_served_on_no_port(harness):
    program = """
    import os, pathlib
    def ports(args):
        own = {os.readlink(each) for each in pathlib.Path("/proc/self/fd").iterdir() if each.exists()}
        rows = [row.split() for table in pathlib.Path("/proc/net").glob("tcp*") for row in table.open()]
        found = [row[1] for row in rows if f"socket:[{row[9]}]" in own]
        return pulumi.ResourceTransformResult({"ports": found}, args.opts)
    pulumi.CustomResource("test:index:Thing", "one", {}, pulumi.ResourceOptions(transforms=[ports]))
    """

    assert harness.run(program).goals["one"].inputs == {"ports": []}


def test_whole_numbers_come_back_whole_and_exact(harness):
    program = f"""
    class Typed(pulumi.CustomResource):
        @property
        @pulumi.getter
        def ratio(self) -> pulumi.Output[float]:
            return pulumi.get(self, "ratio")
    @pulumi.input_type
    class TypedArgs:
        ratio: float = pulumi.property("ratio")
    same = pulumi.ResourceOptions(transforms=[lambda args: pulumi.ResourceTransformResult(args.props, args.opts)])
    numbers = [5432, 0.5, {LARGE}, {LARGE + 1}, -{2**53 + 1}]
    one = pulumi.CustomResource("test:index:Thing", "one", {{"numbers": numbers}}, same)
    pulumi.export("text", one.numbers.apply(str))
    pulumi.export("ratio", Typed("test:index:Typed", "typed", TypedArgs(ratio=2)).ratio.apply(str))
    pulumi.export("secret", pulumi.Output.secret({LARGE}))
    """
    numbers = [5432, 0.5, LARGE, LARGE + 1, -(2**53 + 1)]

    recorded = harness.run(program)

    assert recorded.goals["one"].inputs == {"numbers": numbers}
    assert recorded.exports == {"text": str(numbers), "ratio": "2.0", "secret": Secret(LARGE)}


def test_an_integer_that_nothing_can_hold_is_refused(harness):
    recorded = harness.run(f'pulumi.CustomResource("test:index:Thing", "one", {{"ids": [{LARGE}123]}})')

    assert recorded.goals["one"].refusal.startswith("ids[0] is an integer beyond 2^63")


@pytest.mark.parametrize(
    ("callback", "may_declare"),
    [
        ("lambda id_: k8s.core.v1.ConfigMap('late')", True),
        ("lambda id_: [helper(each) for each in id_]", True),
        ("lambda id_: json.dumps({'url': f'http://{id_.lower()}'})", False),
        ("'db:{}'.format", False),
    ],
)
def test_a_callback_that_could_not_run_is_reported_if_it_may_declare_a_resource(
    harness, callback, may_declare
):
    program = f"""
    import json
    def helper(name):
        pulumi.ComponentResource("test:index:Group", name)
    pulumi.Output.from_input("known").apply(helper)
    unknown = pulumi.Output.from_input(pulumi.output.UNKNOWN)
    pulumi.Output.concat("id: ", unknown)
    unknown.apply({callback})
    """

    assert harness.run(program).result.may_have_skipped_resources is may_declare


def test_a_plugin_gets_no_mark_and_no_rounded_integer():
    def sent(number):
        struct = write_props(LargeIntegers(accepts_marked=True).outgoing({"ids": [number]}))
        unmark(struct)
        return read_props(struct)

    assert sent(2**60) == {"ids": [2**60]}
    for send in sent, lambda number: write_props({"id": number}):
        with pytest.raises(StackdeckError, match="would lose its last digits"):
            send(LARGE)


def test_a_large_double_is_remembered_by_each_run_that_sends_it():
    translations, outputs = Translations(), {"limit": 1.8446744073709552e19}

    for _ in range(2):
        translations.encoded_outputs(outputs, integers := LargeIntegers(accepts_marked=False), is_final=False)
        assert integers.incoming(outputs) == outputs
