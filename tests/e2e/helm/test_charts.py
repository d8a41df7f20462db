"""`helm.v3.Chart` and `helm.v4.Chart`."""

import pytest

from engine.model.plan import Kind
from engine.model.values import UNKNOWN
from tests.e2e.helm.helpers import up_saying_yes, warnings
from tests.e2e.kubernetes.helpers import deployment, objects, refusal, step_of, write
from tests.support.charts import write_chart
from tests.support.projects import changes
from tui.views.summary import plan_summary

V3 = "k8s.helm.v3.Chart('web', k8s.helm.v3.LocalChartOpts('site', values=values, skip_await=True))"
V4 = "k8s.helm.v4.Chart('web', chart='./site', values=values, skip_await=True)"

PASSWORD = """
{{- $old := lookup "v1" "Secret" .Release.Namespace "generated" }}
apiVersion: v1
kind: Secret
metadata: {name: generated, annotations: {helm.sh/resource-policy: keep}}
data: {password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 12 | b64enc }}{{ end }} }
"""


async def test_each_object_is_a_resource_and_the_plan_names_the_skipped_hooks(shop, cluster, chart, helm):
    write(
        shop,
        f"values = {{'hook': 'busybox'}}\npulumi.export('ids', {V4}.resources.apply(lambda all: [r.id for r in all]))",
    )
    names = [f"{shop.namespace}/web-{name}" for name in ("settings", "web")]

    plan = await shop.preview()
    assert changes(plan) == dict.fromkeys(["web", *(f"web:{name}" for name in names)], "create")
    assert "its hooks are skipped: Job web-migrate (pre-install)" in warnings(plan)

    assert (await shop.stack.apply(plan)).outputs == {"ids": names}
    assert objects(shop, cluster)["web-settings"]["data"]["kubernetes"] == "34"
    assert (helm.releases(), objects(shop, cluster, "jobs", "batch/v1")) == ({}, {})
    assert not (await shop.preview()).has_work


async def test_the_old_chart_applies_its_hooks_as_objects_and_says_so(shop, chart):
    write(shop, f"values = {{'hook': 'busybox'}}\n{V3}")

    plan = await shop.preview()

    assert changes(plan) == dict.fromkeys(["web", "web-settings", "web-web", "web-migrate"], "create")
    assert 'Chart "web": its hooks are applied with its other objects' in warnings(plan)
    assert "site/templates/web.yaml" in plan.basis.sources


@pytest.mark.parametrize("declaration", [V3, V4], ids=["v3", "v4"])
async def test_an_unknown_value_leaves_the_objects_undetermined_and_not_deleted(
    shop, cluster, chart, declaration
):
    write(shop, f"values = {{'claim': True}}\n{declaration}")
    await shop.up()
    write(shop, f"values = {{'greeting': ConfigMap('random').metadata.uid}}\n{declaration}")

    plan = await shop.preview()
    assert plan_summary(plan).plain == "1 to create · 3 undetermined · 2 unchanged"

    left_out = await shop.up(excludes=(shop.urn("core/v1:ConfigMap", "random"),))
    assert left_out.update.counts.keys() == {"same"}
    assert await up_saying_yes(shop, await shop.preview()) == ["delete web-data", "update web-settings"]
    assert deployment(shop, cluster)
    assert not (await shop.preview()).has_work


async def test_a_generated_password_is_unknown_then_kept(shop, cluster, chart):
    write_chart(chart, password=PASSWORD)
    write(shop, f"values = {{}}\n{V4}")

    plan = await shop.preview()
    assert step_of(plan, f"web:{shop.namespace}/generated").new.inputs["data"].value == {"password": UNKNOWN}
    assert warnings(plan) == ""
    assert (await shop.stack.apply(plan)).update.succeeded

    assert not (await shop.preview()).has_work
    await shop.up(kind=Kind.DESTROY)
    assert list(objects(shop, cluster, "secrets")) == ["generated"]


async def test_a_chart_that_is_random_each_time_is_warned_of(shop, chart):
    write_chart(
        chart,
        dice="{apiVersion: v1, kind: ConfigMap, metadata: {name: dice}, data: {a: x{{ randAlpha 9 }} }}",
    )
    write(shop, f"values = {{}}\n{V4}")

    assert "data.a of ConfigMap dice differs in each render" in warnings(await shop.preview())


KEPT = """
{{- if .Values.kept }}
apiVersion: v1
kind: ConfigMap
metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}
data: {color: {{ .Values.kept }} }
{{- end }}
"""


@pytest.mark.parametrize("is_destroyed", [False, True], ids=["left out", "destroyed"])
async def test_a_kept_object_is_imported_when_it_returns(shop, cluster, chart, is_destroyed):
    write_chart(chart, kept=KEPT)
    write(shop, f"values = {{'kept': 'red', 'password': Output.secret('hunter22')}}\n{V4}")
    await shop.up()
    uid = objects(shop, cluster)["kept"]["metadata"]["uid"]
    write(shop, f"values = {{}}\n{V4}")
    await shop.up(kind=Kind.DESTROY if is_destroyed else Kind.UPDATE)
    write(shop, f"values = {{'kept': 'blue'}}\n{V4}")

    plan = await shop.preview()
    assert changes(plan)[f"web:{shop.namespace}/kept"] == "import"
    assert (await shop.stack.apply(plan)).update.succeeded

    kept = objects(shop, cluster)["kept"]
    assert (kept["metadata"]["uid"], kept["data"]) == (uid, {"color": "blue"})
    assert not (await shop.preview()).has_work

    write(shop, f"values = {{}}\n{V4}")
    await shop.up()
    assert objects(shop, cluster)["kept"]["metadata"]["uid"] == uid


async def test_an_object_that_someone_else_keeps_is_not_taken(shop, cluster, chart):
    write_chart(chart, kept=KEPT)
    write(shop, f"values = {{'kept': 'red'}}\n{V4}")
    await shop.up()
    await shop.up(kind=Kind.DESTROY)
    cluster.delete(shop.path("configmaps", "kept"))
    metadata = {"name": "kept", "annotations": {"helm.sh/resource-policy": "keep"}}
    cluster.create(shop.path("configmaps"), {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})

    assert "kept already exists in the cluster" in await refusal(shop)
