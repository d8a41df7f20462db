"""A plan's changes, grouped into edits."""

from dataclasses import replace

from engine.model.drift import Drift, FieldDrift
from engine.model.plan import Dependent, Op, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import UNKNOWN, Secret
from engine.review.build import narrowed, review_steps
from tests.review.samples import (
    CLAIM,
    CONFIG_MAP,
    DEPLOYMENT,
    SERVICES,
    app,
    record,
    review,
    said,
    step,
    workload,
)
from tui.views.review import review_lines


def config_map(name, old, new, key="nginx.conf"):
    sides = (
        {"metadata": {"name": f"{name}-{suffix}"}, "data": {key: text}}
        for suffix, text in (("1a", old), ("2b", new))
    )
    reason = f'data["{key}"]' if "." in key else f"data.{key}"
    return step(CONFIG_MAP, name, *sides, op=Op.REPLACE, reasons=(reason,), declared={"data": {key: new}})


def release():
    steps = []
    for name in SERVICES:
        config = config_map(f"{name}-config", "http {\n  size 1m;\n}\n", "http {\n  size 8m;\n}\n")
        tags = ("2.0", "2.0") if name == "checkout" else ("1.4", "1.5")
        memories = "128Mi", "64Mi" if name == "payments" else "256Mi"
        sides = (
            workload(
                app(f"shop/{name}:{tag}", memory),
                volumes=[{"name": "c", "configMap": each.inputs["metadata"]}],
            )
            for tag, memory, each in zip(tags, memories, (config.old, config.new), strict=True)
        )
        steps += [config, step(DEPLOYMENT, name, *sides, needs=[config])]
    return steps


def test_a_release_is_its_edits_with_the_odd_one_first():
    assert said(release()) == [
        "4 edits · 6 workloads roll · no data is lost",
        "~ 1× Deployment app: requests.memory 128Mi → 64Mi ! payments",
        "~ 5× Deployment app: requests.memory 128Mi → 256Mi",
        "~ 5× Deployment app: image shop/{name}:1.4 → shop/{name}:1.5 not checkout",
        "± 6× ConfigMap nginx.conf › http replaces",
        "- size 1m;",
        "+ size 8m;",
        "↳ new names, 6× Deployment volumes[c].configMap.name",
    ]


def test_the_order_of_independent_steps_does_not_matter():
    steps = release()

    assert review(steps[6:] + steps[:6]) == review(steps)


def test_a_narrowed_review_keeps_the_odd_mark_and_shows_a_consequence_without_its_cause():
    steps = release()

    lines = review_lines(narrowed(review(steps), {steps[7].urn}))

    assert [" ".join(line.plain.split()) for line in lines] == [
        "3 edits · 1 workload rolls · no data is lost",
        "~ 1× Deployment app: requests.memory 128Mi → 64Mi ! payments",
        "~ 1× Deployment app: image shop/payments:1.4 → shop/payments:1.5 payments",
        "~ 1× Deployment volumes[c].configMap.name payments-config-1a → payments-config-2b payments",
    ]


def images(**pairs):
    return [step(DEPLOYMENT, name, *(workload(app(each)) for each in pair)) for name, pair in pairs.items()]


def test_a_name_that_is_in_everyones_value_does_not_set_its_resource_apart():
    same = "nginx:1", "nginx:2"

    assert said(images(nginx=same, web=same, api=same))[1:] == [
        "~ 3× Deployment app: image nginx:1 → nginx:2"
    ]


def test_another_resources_name_in_a_value_is_odd():
    steps = images(a=("r/a:1", "r/a:2"), b=("r/b:1", "r/b:2"), c=("r/c:1", "r/a:2"))

    assert said(steps)[1:] == [
        "~ 1× Deployment app: image r/c:1 → r/a:2 ! c",
        "~ 2× Deployment app: image r/{name}:1 → r/{name}:2 a, b",
    ]


def test_a_container_named_after_its_resource_is_compared_with_the_others():
    steps = [
        step(
            DEPLOYMENT,
            name,
            workload(app(name=name)),
            workload(app(name=name, memory="1Gi" if name == "cart" else "2Gi")),
        )
        for name in SERVICES
    ]

    assert said(steps)[1:] == [
        "~ 1× Deployment cart: requests.memory 128Mi → 1Gi ! cart",
        "~ 5× Deployment {name}: requests.memory 128Mi → 2Gi",
    ]


def test_an_addition_names_the_resource_that_it_misses():
    old, new = (
        workload(app(env=[{"name": "A"}])),
        workload(app(env=[{"name": "A"}, {"name": "B", "value": "1"}])),
    )

    [edit] = review([step(DEPLOYMENT, name, old, old if name == "users" else new) for name in SERVICES]).edits

    assert [urn.name for urn in edit.unaffected] == ["users"]


def test_a_first_annotation_is_the_same_edit_as_a_further_one():
    first = step(CONFIG_MAP, "a", {"metadata": {}}, {"metadata": {"annotations": {"team": "x"}}})
    further = step(
        CONFIG_MAP, "b", *({"metadata": {"annotations": {"k": "v", **more}}} for more in ({}, {"team": "x"}))
    )

    assert said([first, further])[1:] == ["~ 2× ConfigMap annotations.team + x a, b"]


def test_a_rule_whose_host_changes_is_one_edit():
    def rules(name, domain):
        return {"spec": {"rules": [{"host": f"{name}.{domain}", "http": {}}]}}

    steps = [
        step("kubernetes:networking.k8s.io/v1:Ingress", n, rules(n, "a.test"), rules(n, "b.test"))
        for n in SERVICES
    ]

    assert said(steps)[1:] == ["~ 6× Ingress rules[0].host {name}.a.test → {name}.b.test"]


def test_losses_come_first_and_the_worst_of_them_before_the_others():
    claim = Dependent("", "PersistentVolumeClaim", "old/data", "1", holds_data=True)
    steps = [
        *release(),
        step(
            DEPLOYMENT,
            "moved",
            {"spec": {"selector": "a"}},
            {"spec": {"selector": "b"}},
            op=Op.REPLACE,
            reasons=("spec.selector",),
            delete_first=True,
        ),
        step(CONFIG_MAP, "unused", {}, None),
        step("kubernetes:core/v1:Namespace", "old", {}, None, also_deletes=(claim,)),
        step(CLAIM, "disk", {}, {}, op=Op.REPLACE, reasons=("it is tainted",), holds_data=True),
    ]

    assert said(steps)[:10] == [
        "8 edits · loses the data of 2 resources · 2 deleted · 1 gone for a while · 6 workloads roll",
        "- 1× Namespace delete old",
        "also deletes PersistentVolumeClaim old/data (holds data)",
        "± 1× PersistentVolumeClaim replace disk",
        "holds data, which is lost",
        "it is tainted",
        "- 1× ConfigMap delete unused",
        "± 1× Deployment selector a → b replaces · moved",
        "deleted first, even if the program then fails",
        "~ 1× Deployment app: requests.memory 128Mi → 64Mi ! payments",
    ]


def test_a_loss_is_not_folded_under_its_cause():
    cause = config_map("class", "a", "b", "k")
    sides = ({"spec": {"class": each.inputs["metadata"]["name"]}} for each in (cause.old, cause.new))
    claim = step(
        CLAIM, "disk", *sides, needs=[cause], op=Op.REPLACE, reasons=("spec.class",), holds_data=True
    )

    assert [edit.type for edit in review([cause, claim]).edits] == [CLAIM, CONFIG_MAP]


def test_only_a_value_that_the_new_name_explains_is_folded():
    cause = config_map("conf", "a", "b", "k")
    old = {"url": "http://conf-1a/x", "path": "conf-1a/x", "uid": "7"}
    user = step(
        DEPLOYMENT,
        "web",
        old,
        {"url": "http://conf-2b/x", "path": "conf-2b/y", "uid": UNKNOWN},
        needs=[cause],
    )

    first, second = review([cause, user]).edits

    assert first.path == ("path",)
    assert [each.path for each in second.follows] == [("metadata", "name"), ("uid",), ("url",)]


def test_a_deleted_cloud_resource_is_not_promised_to_hold_no_data():
    assert said([step("aws:x/y:Z", "z", {}, None)])[0] == "1 edit · 1 deleted · no known loss of data"


def test_a_refresh_deletes_nothing():
    lines = said([step(CLAIM, "disk", {}, None, holds_data=True)], is_state_only=True)

    assert lines == ["1 edit · only the state changes", "- 1× PersistentVolumeClaim delete disk"]


def test_scaling_and_a_paused_workload_roll_nothing():
    paused = [{"spec": {**workload(app(image))["spec"], "paused": True}} for image in "ab"]
    scaled = step(DEPLOYMENT, "a", {"spec": {"replicas": 1}}, {"spec": {"replicas": 2}})

    assert said([scaled, step(DEPLOYMENT, "b", *paused)])[0] == "2 edits · no data is lost"


def test_moves_into_components_are_one_edit():
    steps = []
    for name in SERVICES:
        component = Record(Urn.of("dev", "shop", "shop:index:Service", name))
        steps.append(Step(Op.CREATE, component.urn, None, component))
        for type_ in DEPLOYMENT, CONFIG_MAP:
            moved = record(type_, name, {}, component.urn)
            steps.append(Step(Op.SAME, moved.urn, record(type_, name, {}), moved))

    assert said(steps) == [
        "1 edit · no data is lost",
        "≈ 12× resource moved under 6 components",
        "↳ 6× Service to create",
    ]


def test_two_kinds_of_one_name_are_told_apart_by_their_packages():
    records = [record(type_, "web", {}) for type_ in ("shop:index:Service", "kubernetes:core/v1:Service")]

    lines = said([Step(Op.CREATE, each.urn, None, each) for each in records])

    assert sorted(lines[1:]) == ["+ 1× kubernetes Service create web", "+ 1× shop Service create web"]


def test_a_dropped_protection_shows_beside_an_update():
    edited = step(CLAIM, "disk", {"size": 1}, {"size": 2}, notes=("is no longer protected",))

    lines = said([replace(edited, old=replace(edited.old, protect=True))])

    assert lines[1:] == [
        "~ 1× PersistentVolumeClaim size 1 → 2 disk",
        "≈ 1× PersistentVolumeClaim is no longer protected disk",
    ]


def test_undone_drift_is_a_group_of_its_own():
    web = step(DEPLOYMENT, "web", {"spec": {"replicas": 5, "a": 1}}, {"spec": {"replicas": 2, "a": 3}})
    gone, other = step(CONFIG_MAP, "gone", None, {}), step(CONFIG_MAP, "other", {}, {})
    drift = [
        Drift(web.urn, (FieldDrift("spec.replicas", 2, 5, "kubectl"),), reverted=True),
        Drift(gone.urn, missing=True, reverted=True),
        Drift(other.urn, missing=True),
    ]

    assert said([web, gone, other], drift=drift)[1:] == [
        "~ 1× Deployment a 1 → 3 web",
        "",
        "Drift that this plan undoes",
        "~ 1× Deployment replicas 5 → 2 web",
        "+ 1× ConfigMap create gone",
        "",
        "Drift that this plan leaves",
        '! ConfigMap "other" missing',
    ]


def test_like_outputs_are_one_edit_and_come_last():
    old, new = ({"urls": {name: f"{name}.{domain}" for name in SERVICES}} for domain in ("a.test", "b.test"))

    lines = review_lines(review_steps([step(CONFIG_MAP, "new", None, {})], old, new))

    assert " ".join(lines[-1].plain.split()) == "~ 6× output urls.{name} {name}.a.test → {name}.b.test"


def test_secrets_are_one_edit_whatever_their_values():
    steps = [
        step(CONFIG_MAP, n, {"key": Secret("old")}, {"key": Secret("odd" if n == "cart" else "new")})
        for n in SERVICES
    ]

    assert said(steps)[1:] == ["~ 6× ConfigMap key [secret] changed"]


def test_a_key_of_the_users_that_looks_private_is_shown():
    assert said([step(CONFIG_MAP, "a", {"data": {"__meta": "1"}}, {"data": {"__meta": "2"}})])[1:] == [
        '~ 1× ConfigMap data.__meta "1" → "2" a'
    ]
