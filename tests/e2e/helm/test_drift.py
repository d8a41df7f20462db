"""Drift of a Release: it is reported, it is undone on request, and an upgrade says what it undoes."""

import asyncio
import json
import uuid

import pytest

from engine.model.plan import Kind
from engine.providers.helm.drift import DriftReader
from tests.e2e.helm.helpers import failure, inside, release
from tests.e2e.kubernetes.helpers import deployment, kubectl, objects, step_of
from tests.support.charts import definition, write_chart
from tests.support.gitops import define
from tests.support.projects import changes

pytestmark = pytest.mark.slow

ENV = "spec.template.spec.containers[0].env"

RESPELT = """
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, creationTimestamp: null, annotations: null}
spec:
  replicas: 0
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      hostNetwork: false
      unknownField: dropped
      securityContext: {}
      tolerations: []
      containers:
        - name: db
          image: db
          imagePullPolicy: ""
          env: [{name: EMPTY, value: ""}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]
          resources: {limits: {cpu: 1, memory: 1024Mi}, requests: {cpu: 0.5}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
status: {replicas: 7}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {clusterIP: "", ports: [{port: 80}]}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: swordfish}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Namespace }}", namespace: "{{ .Release.Namespace }}"}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {kubernetes.io/bootstrapping: rbac-defaults}}]}
rules: []
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hook, annotations: {helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: Never, containers: [{name: once, image: busybox}]}}
"""


def drift_of(plan, *, reverted=False) -> dict[str, str]:
    """Who changed each field, by the object's name and the path inside it."""
    return {
        field.field.rpartition("/")[2].replace('"]', ""): field.manager
        for each in plan.drift
        if each.reverted == reverted
        for field in each.fields
    }


def env(shop, cluster):
    return deployment(shop, cluster)["spec"]["template"]["spec"]["containers"][0].get("env")


def revert(shop) -> dict:
    urn = shop.urn("helm.sh/v3:Release", "web")
    return {"kind": Kind.REVERT, "targets": (urn,), "reverts": (urn,)}


async def test_what_the_server_and_controllers_do_is_no_drift_and_a_secret_stays_masked(
    shop, cluster, chart, audit
):
    write_chart(chart, more=RESPELT)
    release(shop, "skip_await=True, disable_openapi_validation=True")
    await shop.up()
    kubectl("delete", "configmap/kept", "job/once", "--ignore-not-found")
    kubectl("rollout", "restart", "deployment/web-web")
    scale = shop.path("deployments", "web-web", group="apps/v1") + "/scale"
    cluster.patch(scale, {"spec": {"replicas": 2}}, "autoscaler")
    audit.requests()

    assert not (await shop.preview()).drift
    assert not [each for each in audit.requests() if each["userAgent"].startswith("Helm")]
    assert not (await shop.preview(refresh=True)).has_work

    kubectl("patch", "secret/login", "-p", '{"stringData": {"password": "tampered", "more": "intruder"}}')
    kubectl("set", "env", "statefulset/db", "POD-")
    assert drift_of(await shop.preview()) == {
        "login.data.password": "kubectl-patch",
        "login.data.more": "kubectl-patch",
        f"db.{ENV}[1]": "",
    }
    shown = shop.run("preview", "--diff", "--expect-no-changes", status=1).stdout
    assert "data.password" in shown
    assert [each for each in ("swordfish", "c3dvcmRm", "dGFtcGVy", "aW50cnVk") if each in shown] == []

    await shop.up(refresh=True)
    assert objects(shop, cluster, "secrets")["login"]["data"] == {"password": "c3dvcmRmaXNo"}
    assert not (await shop.preview()).drift


async def test_reverting_puts_back_every_kind_of_drift_and_ships_no_edit(shop, cluster, chart):
    group = f"{uuid.uuid4().hex[:8]}.example.com"
    define(cluster, json.loads(definition(group)))
    toy = f"{{apiVersion: {group}/v1, kind: Toy, metadata: {{name: toy}}, spec: {{size: 1, color: red}}}}"
    write_chart(chart, toy=f"# A custom resource\n{toy}")
    release(shop, "skip_await=True")
    await shop.up()
    toy = shop.path("toys", "toy", group=f"{group}/v1")
    cluster.patch(toy, {"spec": {"size": 2, "color": None}}, "kubectl-edit")
    kubectl("delete", "configmap/web-settings")
    kubectl("scale", "deployment/web-web", "--replicas=3")
    kubectl("set", "env", "deployment/web-web", "DEBUG=1")
    left = {f"web-web.{ENV}": "kubectl-set", "toy.spec.size": "kubectl-edit", "toy.spec.color": ""}
    undone = {"web-settings": "", "web-web.spec.replicas": "kubectl"}
    plan = await shop.preview()
    assert (drift_of(plan), plan.has_work) == (left | undone, False)

    shop.edit("skip_await=True", "skip_await=True, values={'image': 'nginx:2'}")
    plan = await shop.preview()
    assert (drift_of(plan), drift_of(plan, reverted=True)) == (left, undone)
    assert (await shop.stack.apply(plan)).update.succeeded
    assert drift_of(await shop.preview()) == left

    kubectl("delete", "configmap/web-settings")
    shop.edit("nginx:2", "unfinished")
    shop.edit("greeting:", "unfinished:", "site/templates/settings.yaml")
    plan = await shop.preview(**revert(shop))
    assert inside(plan) == {"web-settings": "create", "web-web": "update", "toy": "update"}
    assert (await shop.stack.apply(plan)).update.succeeded
    assert (env(shop, cluster), cluster.get(toy)["spec"]) == (None, {"size": 1, "color": "red"})
    assert "unfinished" not in str([objects(shop, cluster)["web-settings"], deployment(shop, cluster)])
    assert not (await shop.preview()).drift


async def test_a_refresh_accepts_drift_and_the_next_update_undoes_it_along_with_an_edit(shop, cluster, chart):
    release(shop, "skip_await=True")
    await shop.up()
    kubectl("set", "env", "deployment/web-web", "DEBUG=1")
    await shop.up(kind=Kind.REFRESH)
    shop.edit("skip_await=True", "skip_await=True, values={'replicas': 2}")

    plan = await shop.preview()
    assert (plan.drift, inside(plan)["web-web"]) == ((), "update")
    assert (await shop.stack.apply(plan)).update.succeeded

    assert (env(shop, cluster), deployment(shop, cluster)["spec"]["replicas"]) == (None, 2)
    plan = await shop.preview()
    assert (plan.drift, plan.has_work) == ((), False)


async def test_an_ignored_field_is_no_drift(shop, chart):
    path = f"objects.Deployment/{shop.namespace}/web-web.spec.replicas"
    release(shop, f"skip_await=True, opts=Options(ignore_changes=[{path!r}])")
    await shop.up()
    kubectl("scale", "deployment/web-web", "--replicas=3")
    assert not (await shop.preview()).drift
    assert not (await shop.preview(refresh=True)).has_work


@pytest.mark.parametrize(
    "command", ["upgrade web {chart} --set=greeting=tampered --history-max=1", "rollback web 1"]
)
async def test_a_revision_made_by_hand_is_drift_until_it_is_ticked(shop, cluster, chart, helm, command):
    release(shop, "skip_await=True")
    await shop.up()
    helm.run(*command.format(chart=chart).split())
    assert drift_of(await shop.preview()) == {"status.revision": "helm"}

    await shop.up(reverts=revert(shop)["reverts"])

    assert objects(shop, cluster)["web-settings"]["data"]["greeting"] == "hello"
    assert (helm.releases(), (await shop.preview()).drift) == ({"web": ("deployed", 3)}, ())


async def test_an_uninstalled_release_is_missing_and_an_edit_installs_it_again(shop, cluster, chart, helm):
    release(shop, "skip_await=True")
    await shop.up()
    helm.run("uninstall", "web", "--keep-history")
    plan = await shop.preview()
    assert ([each.missing for each in plan.drift], plan.has_work) == ([True], False)

    shop.edit("skip_await=True", "skip_await=True, values={'greeting': 'hi'}")
    plan = await shop.preview()
    assert changes(plan) == {"web": "create"}
    assert "no longer exists" in step_of(plan, "web").notes[0]
    assert (await shop.stack.apply(plan)).update.succeeded
    assert objects(shop, cluster)["web-settings"]["data"]["greeting"] == "hi"
    assert not (await shop.preview()).drift


async def test_the_rollback_of_a_failed_atomic_upgrade_is_no_drift(shop, chart, helm):
    write_chart(
        chart, more="{{ if .Values.bad }}\napiVersion: v1\nkind: Service\nmetadata: {name: bad}\n{{ end }}"
    )
    release(shop, "atomic=True, values={'bad': False}")
    await shop.up()
    shop.edit("'bad': False", "'bad': True")
    await failure(shop)
    shop.edit("'bad': True", "'bad': False")

    assert (helm.releases(), (await shop.preview()).drift) == ({"web": ("deployed", 3)}, ())
    assert not (await shop.preview(refresh=True)).changes


async def test_with_live_watches_a_preview_makes_no_request(shop, chart, audit):
    release(shop, "skip_await=True")
    await shop.up()
    changed = asyncio.Event()
    view = shop.stack.live(changed.set)
    try:
        await view.sync()
        kubectl("delete", "configmap/web-settings")
        while not view.live_snapshot().drift:
            await asyncio.wait_for(changed.wait(), 60)
            changed.clear()
        await shop.preview()
        audit.requests()

        assert drift_of(await shop.preview()) == {"web-settings": ""}
        assert [each["requestURI"] for each in audit.requests() if each["verb"] != "watch"] == []
    finally:
        await view.close()


async def test_a_release_that_was_recorded_without_a_baseline_has_only_real_drift(shop, chart, monkeypatch):
    async def no_baseline(*_):
        return {}

    monkeypatch.setattr(DriftReader, "baseline", no_baseline)
    write_chart(chart, more=RESPELT)
    release(shop, "skip_await=True, disable_openapi_validation=True")
    await shop.up()
    kubectl("patch", "configmap/web-settings", "-p", '{"data": {"greeting": null, "more": "1"}}')

    assert drift_of(await shop.preview()).keys() == {"web-settings.data.greeting", "web-settings.data.more"}


async def test_an_upgrade_stops_before_it_undoes_drift_that_its_plan_lacks(shop, cluster, chart):
    release(shop, "skip_await=True")
    await shop.up()
    shop.edit("skip_await=True", "skip_await=True, values={'greeting': 'hi'}")
    plan = await shop.preview()
    kubectl("scale", "deployment/web-web", "--replicas=3")

    report = await shop.stack.apply(plan)

    assert "spec.replicas has drifted since the plan was made" in report.diagnostics[0].message
    assert deployment(shop, cluster)["spec"]["replicas"] == 3
