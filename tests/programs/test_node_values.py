"""Secrets, large integers and skipped callbacks in a Node.js program."""

from dataclasses import replace

import pytest

from engine.model.values import UNKNOWN
from tests.programs.conftest import RecordingRegistrar

LARGE = 1234567890123456789


def test_what_is_computed_from_a_secret_is_masked(node):
    program = """
        const secret = new pulumi.Config().requireSecret("token");
        const show = (value) => console.log(JSON.stringify(value));
        secret.apply(async (text) => text.toUpperCase()).apply(show);
        secret.apply((text) => ({ parts: [text.slice(0, 5)] })).apply(show);
        secret.apply((text) => text.length * 111111).apply(show);
        pulumi.all(["plain", secret.apply((text) => pulumi.output(text.slice(3)))]).apply(show);
        pulumi.secret(Promise.resolve({ key: "made-here" })).apply(show);
        """

    recorded = node.run(program, config={"shop:token": "swordfish"}, secret_keys=("shop:token",))

    shown = ['"[secret]"', '["plain","[secret]"]', "[secret]", '{"key":"[secret]"}', '{"parts":["[secret]"]}']
    assert sorted(recorded.printed) == shown


def test_what_a_library_renders_with_a_secret_is_not_all_masked(node):
    node.write("lib/node_modules/chart.js", 'module.exports = (o) => o.apply((key) => ["ConfigMap", key]);')

    recorded = node.run('require("./lib/node_modules/chart")(pulumi.secret("hunter22")).apply(console.log);')

    assert recorded.printed == ["[ 'ConfigMap', '[secret]' ]"]


def test_transforms_are_served_on_no_port(node):
    program = """
        const fs = require("fs");
        const links = () => fs.readdirSync("/proc/self/fd").map((name) => `/proc/self/fd/${name}`);
        pulumi.runtime.registerResourceTransform(({ opts }) => {
          const own = links().filter(fs.existsSync).map((link) => fs.readlinkSync(link));
          const rows = fs.readFileSync("/proc/net/tcp", "utf8").split("\\n").map((row) => row.trim().split(/\\s+/));
          return { props: { ports: rows.filter((row) => own.includes(`socket:[${row[9]}]`)).length }, opts };
        });
        thing("one", {});
        """

    assert node.run(program).goals["one"].inputs == {"ports": 0}


class LargeOutputs(RecordingRegistrar):
    async def register(self, goal):
        outputs = {"one": LARGE, "twins": [2**60 + 1, 2**60 + 2]}
        return replace(await super().register(goal), outputs=outputs)


def test_a_large_integer_is_passed_on_exactly_or_refused(node):
    program = f"""
        const source = thing("source", {{ one: undefined, twins: undefined }});
        thing("passed", {{ size: source.one }});
        thing("twins", {{ ids: source.twins }});
        thing("typed", {{ spec: {{ id: {LARGE + 10**6} }} }});
        thing("safe", {{ size: Number.MAX_SAFE_INTEGER }});
        """
    node.write(node.entry, node.header + program)

    goals = node.loop.run(node.start(LargeOutputs())).goals

    assert (goals["passed"].inputs, goals["safe"].inputs) == ({"size": LARGE}, {"size": 2**53 - 1})
    assert goals["twins"].refusal.startswith("ids[0] is an integer beyond 2^53")
    assert goals["typed"].refusal.startswith("spec.id is an integer beyond 2^53")


@pytest.mark.parametrize(
    ("callback", "may_declare"), [("(id) => thing(id, {})", True), ("(id) => id.a", False)]
)
def test_a_callback_that_could_not_run_is_reported_if_it_may_declare_a_resource(node, callback, may_declare):
    program = f"""
        const unknown = pulumi.output(pulumi.unknown);
        pulumi.interpolate`id: ${{unknown}}`;
        unknown.apply({callback});
        """

    assert node.run(program).result.may_have_skipped_resources is may_declare


@pytest.mark.parametrize("preview", [True, False])
def test_the_outputs_of_a_resource_that_is_left_out_are_unknown(node, preview):
    program = """
        const left = thing("left-out", { size: 1, serial: undefined });
        exports.size = left.size;
        exports.serial = left.serial.apply((text) => text.length);
        """

    assert node.run(program, preview=preview).exports == {"size": UNKNOWN, "serial": UNKNOWN}
