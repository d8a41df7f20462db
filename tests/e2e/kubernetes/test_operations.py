"""Targets, refresh, import, rollback and renames."""

from engine.model.plan import Kind
from tests.e2e.kubernetes.helpers import deployment, diff_text, objects, refusal, step_of, uids, write
from tests.providers.kubernetes.samples import workload
from tests.support.projects import changes

THREE = """
v = "one"
base = ConfigMap("base", metadata={"name": "base"}, data={"v": v})
ConfigMap("user", metadata={"name": "user"}, data={"v": base.data["v"]})
ConfigMap("other", metadata={"name": "other"}, data={"v": v})
"""


def values(shop, cluster) -> dict[str, str]:
    return {name: each["data"]["v"] for name, each in objects(shop, cluster).items()}


async def test_targets_exclusions_and_replacements_touch_only_what_they_name(shop, cluster):
    base, other = (shop.urn("core/v1:ConfigMap", name) for name in ("base", "other"))
    write(shop, THREE)
    assert 'ConfigMap "base"' in await refusal(shop, targets=("**::user",))
    await shop.up()

    shop.edit('"one"', '"two"')
    await shop.up(targets=(base,))
    assert values(shop, cluster) == {"base": "two", "user": "one", "other": "one"}
    await shop.up(excludes=(other,))
    assert values(shop, cluster) == {"base": "two", "user": "two", "other": "one"}

    before = uids(shop, cluster)
    await shop.up(replaces=(other,))
    assert [name for name, uid in uids(shop, cluster).items() if uid != before[name]] == ["other"]

    assert "--target-dependents" in await refusal(shop, kind=Kind.DESTROY, targets=(base,))
    await shop.up(kind=Kind.DESTROY, targets=(base,), target_dependents=True)
    assert values(shop, cluster) == {"other": "two"}


async def test_a_refresh_takes_in_changes_by_hand_and_the_next_update_undoes_them(shop, cluster, audit):
    write(shop, 'Deployment("web", metadata={"name": "web"}, spec=pods(replicas=1))\nConfigMap("gone")')
    await shop.up()
    cluster.patch(shop.path("deployments", "web/scale", "apps/v1"), {"spec": {"replicas": 5}}, "kubectl")
    cluster.delete(shop.path("configmaps", *objects(shop, cluster)))
    assert not (await shop.preview()).has_changes
    audit.requests()

    assert (await shop.up(kind=Kind.REFRESH)).update.counts == {"update": 1, "delete": 1, "same": 1}
    assert audit.writes() == []

    plan = await shop.preview()
    assert changes(plan) == {"web": "update", "gone": "create"}
    assert "replicas 5 → 1" in diff_text(step_of(plan, "web"))
    await shop.up()
    assert deployment(shop, cluster)["spec"]["replicas"] == 1


async def test_the_code_that_import_prints_plans_nothing(shop, cluster, audit):
    body = {"metadata": {"name": "web"}, **workload(ports=[{"containerPort": 80}])}
    cluster.create(shop.path("deployments", group="apps/v1") + "?fieldManager=kubectl-create", body)

    printed = shop.run(
        "import", "kubernetes:apps/v1:Deployment", "web", f"{shop.namespace}/web", "--yes"
    ).stdout
    assert "protected" in await refusal(shop)

    (shop.folder / "__main__.py").write_text(printed[printed.index("import pulumi\n") :])
    assert not (await shop.preview(refresh=True)).has_work
    assert audit.writes() == []
    shop.edit('"replicas": 1', '"replicas": 2')
    await shop.up()
    assert deployment(shop, cluster)["spec"]["replicas"] == 2


async def test_a_broken_rollout_is_rolled_back_without_the_program(shop, cluster):
    write(
        shop,
        """
        settings = ConfigMap("settings", data={"v": "one"})
        env = [{"config_map_ref": {"name": settings.metadata.name}}]
        limits = pulumi.CustomTimeouts(update="60s")
        Deployment("web", spec=pods("nginx:1", env_from=env), opts=Options(custom_timeouts=limits))
        """,
    )
    await shop.up()
    for old, new in ('"one"', '"two"'), ("nginx:1", "does-not-exist"), ("60s", "1s"):
        shop.edit(old, new)
    assert not (await shop.stack.apply(await shop.preview())).update.succeeded
    write(shop, "raise RuntimeError")

    plan = await shop.preview(kind=Kind.ROLLBACK, version=1)
    assert "does-not-exist → nginx:1" in diff_text(step_of(plan, "web"))
    assert any("program" in each.message for each in plan.diagnostics)
    report = await shop.stack.apply(plan)

    assert report.update.succeeded, report.diagnostics
    [container] = deployment(shop, cluster)["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "nginx:1"
    assert values(shop, cluster) == {container["envFrom"][0]["configMapRef"]["name"]: "one"}


async def test_a_rename_is_offered_as_a_move_and_never_deletes_the_object(shop, audit):
    write(shop, 'ConfigMap("old-fixed", metadata={"name": "fixed"})\nConfigMap("old-auto", data={"a": "1"})')
    await shop.up()
    shop.edit("old-", "new-")
    audit.requests()

    plan = await shop.stack.preview()
    assert [(each.old.name, each.new.name) for each in plan.renames] == [
        ("old-auto", "new-auto"),
        ("old-fixed", "new-fixed"),
    ]

    shop.run("up", "--yes", "--accept-renames")
    assert not (await shop.preview()).has_work
    assert audit.writes() == []


async def test_a_refresh_of_many_objects_lists_them(shop, cluster, audit):
    write(shop, 'for n in range(30): ConfigMap(f"m{n}", metadata={"name": f"m{n}"}, data={"n": str(n)})')
    await shop.up()
    cluster.delete(shop.path("configmaps", "m3"))
    cluster.patch(shop.path("configmaps", "m7"), {"data": {"n": "other"}})
    audit.requests()

    plan = await shop.preview(kind=Kind.REFRESH)

    assert changes(plan) == {"m3": "delete", "m7": "update"}
    asked = [(each["verb"], each.get("objectRef", {})) for each in audit.requests()]
    reads = [(verb, about.get("name")) for verb, about in asked if about.get("resource") == "configmaps"]
    assert reads == [("list", None), ("get", "m3")]
