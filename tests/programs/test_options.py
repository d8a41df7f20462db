"""Each resource option reaches the engine, or is refused by name."""

import pytest

from engine.model.goal import Alias
from engine.model.record import Timeouts
from engine.model.values import Secret

THING = """
from pulumi import ResourceOptions as Options
def thing(name, data=None, **options):
    return k8s.core.v1.ConfigMap(name, data=data or {}, opts=Options(**options))
def group(name, **options):
    return pulumi.ComponentResource("shop:index:Group", name, opts=Options(**options))
"""


def test_every_option_arrives(harness):
    program = """
cluster, other = k8s.Provider("cluster"), thing("other")
parent = group("parent", providers=[cluster])
thing(
    "all", parent=parent, depends_on=[other], protect=True, retain_on_delete=False, deleted_with=other,
    aliases=[pulumi.Alias(name="before", parent=None), "urn:pulumi:dev::shop::a:b:C::older"],
    ignore_changes=["binary_data", "metadata.labels"], replace_on_changes=["data.*"], import_="default/all",
    delete_before_replace=False, additional_secret_outputs=["data"],
    custom_timeouts=pulumi.CustomTimeouts(create="1h30m", update="90s", delete="1.5m"),
)
"""
    goals = harness.run(THING + program).goals

    goal, plain = goals["all"], goals["other"]
    assert (goal.parent.name, goal.provider.urn.name, goal.provider.id) == ("parent", "cluster", "cluster-id")
    assert [urn.name for urn in (*goal.dependencies, goal.deleted_with)] == ["other", "other"]
    assert (goal.protect, goal.retain_on_delete, goal.delete_before_replace) == (True, False, False)
    assert goal.aliases == (Alias("before", no_parent=True), "urn:pulumi:dev::shop::a:b:C::older")
    assert goal.ignore_changes == ("binaryData", "metadata.labels")
    assert (goal.replace_on_changes, goal.additional_secret_outputs) == (("data.*",), ("data",))
    assert (goal.import_id, goal.timeouts) == ("default/all", Timeouts(5400, 90, 90))
    assert (plain.protect, plain.retain_on_delete, plain.delete_before_replace, plain.provider) == (None,) * 4


def test_transformations_and_transforms_run_from_the_resource_outwards(harness):
    program = """
def stamp(word, result):
    def change(args):
        if args.name == "leaf":
            return result({**args.props, "data": {"by": f"{args.props['data']['by']} {word}"}}, args.opts)
    return change
old, new = pulumi.ResourceTransformationResult, pulumi.ResourceTransformResult
pulumi.runtime.register_resource_transform(stamp("stack", new))
outer = group("outer", transforms=[stamp("outer", new)])
inner = group("inner", parent=outer, transforms=[stamp("inner", new)])
thing("leaf", {"by": "program"}, parent=inner, transforms=[stamp("own", new)])

def label(args):
    args.props["metadata"] = {"labels": {"by": "transformation"}}
    return old(args.props, Options.merge(args.opts, Options(protect=True)))
thing("child", parent=group("legacy"), transformations=[label])
"""
    goals = harness.run(THING + program).goals

    assert goals["leaf"].inputs["data"] == {"by": "program own inner outer stack"}
    assert goals["child"].inputs["metadata"] == {"labels": {"by": "transformation"}}
    assert goals["child"].protect


def test_a_transform_that_returns_what_it_got_changes_nothing(harness):
    program = """
other, cluster = thing("other", {"a": "1"}), k8s.Provider("cluster")
same = lambda args: pulumi.ResourceTransformResult(args.props, args.opts)
for name, transforms in ("plain", []), ("transformed", [same]):
    thing(
        name, pulumi.Output.secret({"a": other.data["a"]}), transforms=transforms,
        provider=cluster, aliases=[pulumi.Alias(name="before")], ignore_changes=["metadata"], import_="a/b",
        deleted_with=other, custom_timeouts=pulumi.CustomTimeouts(create="5s"), replace_on_changes=["data"],
    )
"""
    goals = harness.run(THING + program).goals

    plain, transformed = goals["plain"], goals["transformed"]
    differing = [name for name in plain.__slots__ if getattr(plain, name) != getattr(transformed, name)]
    assert differing == ["name"]


def test_a_transform_can_set_options_and_use_another_resource(harness):
    program = """
other = thing("other", {"a": "1"})
def change(args):
    options = Options.merge(args.opts, Options(protect=True, delete_before_replace=True, ignore_changes=["x"]))
    return pulumi.ResourceTransformResult({**args.props, "data": {"a": other.data["a"]}}, options)
thing("changed", transforms=[change])
"""
    goal = harness.run(THING + program).goals["changed"]

    assert (goal.protect, goal.delete_before_replace, goal.ignore_changes) == (True, True, ("x",))
    assert goal.inputs["data"] == {"a": "1"}


def test_an_invoke_gets_its_provider_and_its_transforms(harness):
    program = """
    cluster = k8s.Provider("cluster")
    pulumi.runtime.register_invoke_transform(
        lambda call: pulumi.InvokeTransformResult({**call.args, "added": True}, call.opts)
    )
    result = pulumi.runtime.invoke_output("kubernetes:x:f", {"n": 1}, pulumi.InvokeOptions(provider=cluster))
    pulumi.export("result", result)
    """
    recorded = harness.run(program)

    assert recorded.exports == {"result": {"echo": {"n": 1, "added": True}}}
    assert recorded.invokes[0][2].urn.name == "cluster"


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ("thing('x', custom_timeouts=pulumi.CustomTimeouts(create='5'))", '"5", which is not a duration'),
        ("thing('x', {'a': float('nan')})", 'a value in "data" is nan, which JSON can\'t hold'),
        ("pulumi.export('ratio', [float('inf')])", 'a value in "ratio" is inf'),
        (
            "thing('x', transforms=[lambda args: 1 / 0])",
            "a transform failed at __main__.py:8: division by zero",
        ),
        (
            "thing('x', {'a': pulumi.RemoteAsset('https://example.invalid')})",
            "remote assets and archives are",
        ),
        ("pulumi.require_pulumi_version('>=4.0.0')", 'Pulumi ">=4.0.0" is required'),
        ("d = {}\nfor _ in range(320): d = {'a': d}\npulumi.export('x', d)", '"x" is nested more than 320'),
        ("d = {}\nfor _ in range(900): d = {'a': d}\npulumi.export('x', d)", "nested too deeply"),
        ("thing('x', {'a': {'b': 'c'}}).data.apply(str)", 'ConfigMap "x": expected a str, but got a dict'),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(harness, declaration, words):
    recorded = harness.attempt(THING + declaration)

    refusals = [goal.refusal for goal in recorded.goals.values() if goal.refusal]
    [said] = refusals + [error.message for error in recorded.errors]
    assert words in said


def test_the_options_about_replacement_and_display_reach_the_goal(harness):
    program = """
pulumi.require_pulumi_version(">=3.0.0")
limits = pulumi.CustomTimeouts(read="2m")
trigger = pulumi.Output.secret([1])
thing("x", replace_with=[thing("y")], replacement_trigger=trigger, hide_diffs=["data"], custom_timeouts=limits)
"""
    goal = harness.run(THING + program).goals["x"]

    assert [urn.name for urn in goal.replace_with] == ["y"]
    assert (goal.replacement_trigger, goal.hide_diffs, goal.timeouts.read) == (Secret([1]), ("data",), 120)
