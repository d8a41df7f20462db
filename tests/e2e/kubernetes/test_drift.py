"""A plan is true of the real objects, and drift is undone only when that is asked for."""

import pytest

from engine.model.plan import Kind
from tests.e2e.kubernetes.helpers import deployment, kubectl, objects, refusal, write
from tests.support.cluster import wait_for
from tests.support.projects import changes

WEB = """
Deployment("web", metadata={"name": "web", "labels": {"team": "a"}}, spec=pods(env=[{"name": "A", "value": "1"}]))
"""


def drift_of(plan) -> dict:
    return {
        each.urn.name: "missing" if each.missing else {field.field: field.manager for field in each.fields}
        for each in plan.remaining_drift
    }


def container(shop, cluster) -> dict:
    return deployment(shop, cluster)["spec"]["template"]["spec"]["containers"][0]


async def test_a_deleted_object_is_drift_until_it_is_put_back(shop, cluster, audit):
    write(shop, 'for name in "abc": ConfigMap(name, metadata={"name": name}, data={"v": "1"})')
    await shop.up()
    kubectl("delete", "configmap", "a")
    audit.requests()

    assert drift_of(await shop.preview()) == {"a": "missing"}
    failed = shop.run("preview", "--expect-no-changes", status=1)
    assert "1 drifted" in failed.stdout
    assert "no changes" not in failed.stdout
    assert shop.json("preview")["drift"] == [{"urn": shop.urn("core/v1:ConfigMap", "a"), "missing": True}]

    audit.requests()
    unread = shop.run("preview", "--refresh=false", "--expect-no-changes")
    assert "3 not read (last read just now)" in unread.stdout
    assert not [each for each in audit.requests() if "configmaps" in each["requestURI"]]

    await shop.up()
    assert objects(shop, cluster).keys() == {"b", "c"}
    await shop.up(refresh=True)
    assert objects(shop, cluster).keys() == {"a", "b", "c"}
    assert not (await shop.preview()).drift


async def test_a_preview_reads_a_kind_in_a_namespace_with_one_list(shop, audit):
    write(shop, 'for name in "abcde": ConfigMap(name)')
    await shop.up()
    audit.requests()

    await shop.preview()

    assert [each["verb"] for each in audit.requests() if "configmaps" in each["requestURI"]] == ["list"]


ENV = "spec.template.spec.containers[0].env"


@pytest.mark.parametrize(
    ("command", "field", "manager"),
    [
        ("set env deployment/web B=2", f"{ENV}[1]", "kubectl-set"),
        ("set env deployment/web A=2", f"{ENV}[0].value", "kubectl-set"),
        ("set env deployment/web A-", ENV, ""),
        ("scale deployment/web --replicas=2", "spec.replicas", "kubectl"),
        ("label deployment/web team-", "metadata.labels", ""),
        ("annotate deployment/web note=x", "metadata.annotations.note", "kubectl-annotate"),
        (
            "set resources deployment/web --limits=cpu=1",
            "spec.template.spec.containers[0].resources.limits.cpu",
            "kubectl-set",
        ),
    ],
)
async def test_a_change_by_hand_outlasts_an_unrelated_update_and_can_be_reverted(
    shop, cluster, command, field, manager
):
    def as_people_see_it():
        live = deployment(shop, cluster)
        main = live["spec"]["template"]["spec"]["containers"][0]
        note = live["metadata"]["annotations"].get("note")
        return (
            live["spec"]["replicas"],
            live["metadata"].get("labels"),
            note,
            main.get("env"),
            main["resources"],
        )

    write(shop, WEB)
    await shop.up()
    declared = as_people_see_it()
    kubectl(*command.split())
    by_hand = as_people_see_it()
    assert drift_of(await shop.preview()) == {"web": {field: manager}}

    shop.edit("pods(", 'pods(image="nginx:2", ')
    await shop.up()
    assert (container(shop, cluster)["image"], as_people_see_it()) == ("nginx:2", by_hand)
    plan = await shop.preview()
    assert (changes(plan), drift_of(plan)) == ({}, {"web": {field: manager}})

    shop.edit("nginx:2", "nginx:unfinished")
    urn = shop.urn("apps/v1:Deployment", "web")
    await shop.up(kind=Kind.REVERT, targets=(urn,), reverts=(urn,))
    assert (container(shop, cluster)["image"], as_people_see_it()) == ("nginx:2", declared)
    assert not (await shop.preview()).drift


async def test_a_restart_and_an_ignored_field_are_no_drift(shop, cluster):
    write(shop, WEB.replace("]))", ']), opts=Options(ignore_changes=["spec.replicas"]))'))
    await shop.up()
    kubectl("rollout", "restart", "deployment/web")
    kubectl("scale", "deployment/web", "--replicas=2")

    assert not (await shop.preview()).drift
    assert changes(await shop.preview(refresh=True)) == {}


async def test_an_edit_of_the_drifted_field_does_not_overwrite_it_unseen(shop):
    write(shop, WEB)
    await shop.up()
    kubectl("set", "image", "deployment/web", "main=nginx:hotfix")

    shop.edit("pods(", 'pods(image="nginx:2", ')
    assert "containers[main].image is managed by kubectl-set" in await refusal(shop)

    shop.edit("nginx:2", "nginx:hotfix")
    plan = await shop.preview()
    assert (changes(plan), plan.drift) == ({"web": "update"}, ())


async def test_only_the_ticked_drift_is_undone(shop, cluster):
    write(shop, 'for name in "ab": ConfigMap(name, metadata={"name": name}, data={"v": "1"})')
    await shop.up()
    for name in "ab":
        cluster.patch(shop.path("configmaps", name), {"data": {"v": "2"}}, manager="kubectl-edit")

    await shop.up(reverts=(shop.urn("core/v1:ConfigMap", "a"),))

    assert {name: each["data"]["v"] for name, each in objects(shop, cluster).items()} == {"a": "1", "b": "2"}


async def test_a_fix_by_hand_after_the_plan_is_not_undone(shop, cluster, audit):
    write(shop, 'ConfigMap("new")\nConfigMap("a", metadata={"name": "a"}, data={"v": "1", "w": "1"})')
    await shop.up(excludes=(shop.urn("core/v1:ConfigMap", "new"),))
    cluster.patch(shop.path("configmaps", "a"), {"data": {"v": "2"}}, manager="kubectl-edit")
    plan = await shop.preview(refresh=True)
    cluster.patch(shop.path("configmaps", "a"), {"data": {"w": "2"}}, manager="kubectl-edit")
    audit.requests()

    report = await shop.stack.apply(plan)

    assert "data.w has been changed since the plan was made" in report.diagnostics[0].message
    assert audit.writes() == []


async def test_a_delete_by_hand_after_a_refreshed_plan_is_refused_before_the_first_write(shop, audit):
    write(shop, 'ConfigMap("new")\nConfigMap("a", metadata={"name": "a"})')
    await shop.up(excludes=(shop.urn("core/v1:ConfigMap", "new"),))
    plan = await shop.preview(refresh=True)
    kubectl("delete", "configmap", "a")
    audit.requests()

    report = await shop.stack.apply(plan)

    assert report.diagnostics[0].message == "it has been deleted since the plan was made"
    assert audit.writes() == []


async def test_a_secrets_drift_is_masked_and_survives_a_saved_plan(shop, cluster, tmp_path):
    write(shop, 'Secret("login", metadata={"name": "login"}, string_data={"a": "planted-first"})')
    await shop.up()
    cluster.patch(
        shop.path("secrets", "login"), {"stringData": {"b": "planted-second"}}, manager="kubectl-edit"
    )

    shown = shop.run("preview", "--diff", "--save-plan", str(tmp_path / "plan.json")).stdout

    assert "data.b changed by kubectl-edit" in shown
    for text in shown, shop.run("preview", "--json").stdout, (tmp_path / "plan.json").read_text():
        assert "cGxhbnRl" not in text
    saved = shop.stack.load_plan((tmp_path / "plan.json").read_bytes(), "plan.json")
    assert saved.drift == (await shop.preview()).drift


async def test_a_job_that_its_ttl_removed_is_no_drift_and_an_edit_creates_it(shop, cluster):
    write(
        shop,
        """
        pod = {"restart_policy": "Never", "containers": [{"name": "main", "image": "hook:1"}]}
        spec = {"ttl_seconds_after_finished": 1, "template": {"spec": pod}}
        k8s.batch.v1.Job("hook", metadata={"name": "hook"}, spec=spec)
        """,
    )
    await shop.up()
    wait_for(lambda: not objects(shop, cluster, "jobs", "batch/v1"), "the Job's removal")

    for plan in await shop.preview(), await shop.preview(refresh=True):
        assert (changes(plan), plan.drift) == ({}, ())

    shop.edit("hook:1", "hook:2")
    assert changes(await shop.preview()) == {"hook": "create"}
    await shop.up(refresh=True)
    assert changes(await shop.preview()) == {}


async def test_a_missing_item_of_a_list_blocks_no_edit_of_another(shop, cluster):
    write(
        shop,
        'k8s.core.v1.ConfigMapList("all", items=[{"metadata": {"name": n}, "data": {n: n + "1"}} for n in "ab"])',
    )
    await shop.up()
    kubectl("delete", "configmap", "a")

    shop.edit('n + "1"', '{"a": "a1", "b": "b2"}[n]')
    await shop.up()

    assert {name: each["data"] for name, each in objects(shop, cluster).items()} == {"b": {"b": "b2"}}
    assert drift_of(await shop.preview()) == {"all": {"items[0]": ""}}
