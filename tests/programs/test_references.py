"""A `StackReference` whose outputs are partly unknown, and the names that a program asks it for."""

import textwrap
from dataclasses import replace

import pytest

from engine.deploy.stack_references import as_read
from engine.model.record import Record
from engine.model.references import STACK_REFERENCE
from engine.model.urn import Urn
from engine.model.values import UNKNOWN, Secret
from tests.programs.conftest import RecordingRegistrar
from tests.programs.test_any_sdk import harness, runner

__all__ = ["harness", "runner"]

STORED = {"domain": "shop.test", "password": Secret("hunter22")}
PLANNED = STORED | {
    "address": UNKNOWN,
    "token": Secret(UNKNOWN),
    "names": {"apps": "shop-apps", "data": UNKNOWN},
    "zones": ["west", UNKNOWN],
}
EXPECTED = {
    "domain": "shop.test",
    "password": Secret("hunter22"),
    "address": UNKNOWN,
    "token": Secret(UNKNOWN),
    "apps": "shop-apps",
    "data": UNKNOWN,
    "zone": "west",
    "all": UNKNOWN,
    "absent": "default",
    "computed": "shop.test",
}


class Producer(RecordingRegistrar):
    exported = PLANNED

    async def register(self, goal):
        result = await super().register(goal)
        if goal.type != STACK_REFERENCE:
            return result
        read = as_read(Record(result.urn, id=goal.read_id), self.exported)
        return replace(result, id=goal.read_id, outputs=read.outputs)


def attempt(harness, program, exported=PLANNED, **settings):
    harness.write(harness.entry, harness.header + textwrap.dedent(program))
    producer = Producer()
    producer.exported = exported
    return harness.loop.run(harness.start(producer, **settings))


def run(harness, program, exported=PLANNED, **settings):
    recorded = attempt(harness, program, exported, **settings)
    assert recorded.result.clean, [each.headline for each in recorded.diagnostics]
    return recorded


def asked(recorded):
    return {Urn(urn).name: set(names) for urn, names in recorded.result.outputs_read.items()}


def test_each_output_is_known_and_secret_by_itself(harness, request):
    program = """
        base = pulumi.StackReference("base")
        pulumi.CustomResource("test:index:Thing", "user", {
            **{name: base.require_output(name) for name in ("domain", "password", "address", "token")},
            "apps": base.get_output("names")["apps"],
            "data": base.get_output("names")["data"],
            "zone": base.get_output("zones")[0],
            "all": base.get_output("names").apply(str),
            "absent": base.get_output("absent").apply(lambda value: value or "default"),
            "computed": base.get_output(pulumi.Output.concat("do", "main")),
        })
        """
    recorded = run(harness, program)
    goal = recorded.goals["user"]
    # An older SDK doesn't say that an unknown value will be secret.
    assert goal.inputs == (EXPECTED | {"token": UNKNOWN} if "3.2" in request.node.name else EXPECTED)
    assert [urn.name for urn in goal.property_dependencies["apps"]] == ["base"]
    assert asked(recorded) == {"base": {*PLANNED, "absent"}}
    assert recorded.redactor.mask("shop.test shop-apps") == "shop.test shop-apps"
    assert not recorded.result.may_have_skipped_resources


def test_a_required_output_that_is_missing_fails_beside_unknown_ones(harness):
    [error] = attempt(
        harness, 'pulumi.export("a", pulumi.StackReference("base").require_output("gone"))'
    ).errors
    assert "gone" in error.message


def test_details_give_what_is_known_and_refuse_what_is_not(harness):
    program = """
        base = pulumi.StackReference("base")
        async def details(name):
            found = await base.get_output_details(name)
            return [found.value, found.secret_value is not None]
        """
    exports = 'pulumi.export("all", [details(name) for name in ("domain", "password", "absent")])'
    recorded = run(harness, program + exports)
    assert recorded.exports == {"all": [["shop.test", False], [None, True], [None, False]]}
    [error] = attempt(harness, program + 'pulumi.export("a", details("names"))').errors
    assert "the output names of base is not known until that stack is updated" in error.message


@pytest.mark.parametrize("preview", [True, False])
def test_only_a_reference_that_is_asked_by_plain_names_says_what_it_reads(harness, preview):
    program = """
        named, unused, whole, hidden = map(pulumi.StackReference, ("named", "unused", "whole", "hidden"))
        pulumi.export("a", [named.get_output("domain"), whole.get_output("domain"), whole.outputs["domain"]])
        pulumi.export("b", hidden.get_output(pulumi.Output.secret("password")))
        """
    assert asked(run(harness, program, STORED, preview=preview)) == {"named": {"domain"}, "unused": set()}


def test_in_node_each_output_is_known_and_secret_by_itself(node):
    program = """
        const base = new pulumi.StackReference("base");
        const whole = new pulumi.StackReference("whole");
        new pulumi.StackReference("unused");
        const names = ["domain", "password", "address", "token"];
        thing("user", {
          ...Object.fromEntries(names.map((name) => [name, base.requireOutput(name)])),
          apps: base.getOutput("names").apps,
          data: base.getOutput("names").data,
          zone: base.getOutput("zones")[0],
          all: base.getOutput("names").apply((names) => names.apps),
          absent: base.getOutput("absent").apply((value) => value ?? "default"),
          computed: base.getOutput(pulumi.concat("do", "main")),
        });
        thing("prompt", {
          value: base.getOutputValue("domain"),
          details: base.getOutputDetails("password").then(Object.keys),
          unknown: base.getOutputValue("address").catch((error) => error.message),
          isSecret: pulumi.isSecret(base.getOutput("token")),
          whole: whole.outputs.apply((outputs) => outputs.domain),
        });
        """
    recorded = run(node, program)
    goal, prompt = recorded.goals["user"], recorded.goals["prompt"].inputs
    # This SDK sends any unknown input without its secret mark.
    assert (goal.inputs, prompt["isSecret"]) == (EXPECTED | {"token": UNKNOWN}, True)
    assert [urn.name for urn in goal.property_dependencies["apps"]] == ["base"]
    assert (prompt["value"], prompt["details"]) == ("shop.test", ["secretValue"])
    assert prompt["unknown"].startswith("the output address of base is not known until that stack is updated")
    assert asked(recorded) == {"base": {*PLANNED, "absent"}, "unused": set()}
    assert not recorded.result.may_have_skipped_resources


def test_in_node_a_required_output_that_is_missing_fails_beside_unknown_ones(node):
    program = 'thing("user", { a: new pulumi.StackReference("base").requireOutput("gone") });'
    assert "Required output 'gone' does not exist on stack 'base'" in attempt(node, program).errors[0].message


def test_in_node_an_update_says_what_it_reads(node):
    program = 'thing("user", { a: new pulumi.StackReference("base").requireOutput("domain") });'
    recorded = run(node, program, STORED, preview=False)
    assert (recorded.goals["user"].inputs, asked(recorded)) == ({"a": "shop.test"}, {"base": {"domain"}})
