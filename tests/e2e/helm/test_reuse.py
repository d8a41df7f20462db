"""What a second preview does again, and what it must notice."""

import pytest

from tests.e2e.helm.helpers import part
from tests.e2e.kubernetes.helpers import kubectl, refusal, step_of, write
from tests.support.charts import definition
from tests.support.cluster import wait_for
from tests.support.spies import Spy

TEMPLATE = """
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}"}
data:
  text: "one {{ .Values.filed }} {{ .Values.given }}"
  found: "{{ not (empty (lookup "v1" "ConfigMap" .Release.Namespace "wanted")) }}"
  served: "{{ .Capabilities.APIVersions.Has "GROUP/v1" }}"
"""

EVERY_WAY = """
values, files = {"given": "a"}, [pulumi.FileAsset("values.yaml")]
k8s.helm.v3.Release("web", name="web", chart="./site", values=values, value_yaml_files=files, lint=True)
k8s.helm.v4.Chart("new", chart="./site", values=values, value_yaml_files=files)
k8s.helm.v3.Chart("old", k8s.helm.v3.LocalChartOpts("site", values=values))
"""


@pytest.fixture
def spy(helm, tmp_path, monkeypatch) -> Spy:
    found = Spy(helm.path, tmp_path / "spy")
    (tmp_path / "spy/kubectl").symlink_to(helm.path.with_name("kubectl"))
    monkeypatch.setenv("STACKDECK_TOOLS", str(tmp_path / "spy"))
    return found


@pytest.fixture
def site(shop):
    (shop.folder / "site/templates").mkdir(parents=True)
    (shop.folder / "site/Chart.yaml").write_text("apiVersion: v2\nname: site\nversion: 1.0.0\n")
    (shop.folder / "site/templates/map.yaml").write_text(TEMPLATE.replace("GROUP", f"{shop.namespace}.test"))
    return shop.folder / "site"


async def test_helm_runs_again_only_for_a_change_and_each_change_is_seen(shop, site, spy, cluster, tmp_path):
    async def rendered(key: str) -> list[str]:
        plan = await shop.preview()
        new = step_of(plan, f"new:{shop.namespace}/new")
        [old] = (each for each in plan.steps if each.urn.name == "old" and each.urn.kind == "ConfigMap")
        return [each.record.inputs["data"][key] for each in (part(plan, "web"), new, old)]

    (shop.folder / "values.yaml").write_text("filed: x")
    write(shop, EVERY_WAY)
    assert await rendered("text") == ["one x a", "one x a", "one  a"]
    assert {"install", "lint", "template"} <= set(spy.runs())
    write(shop, f"{EVERY_WAY}ConfigMap('other')")
    assert await rendered("found") == await rendered("served") == ["false"] * 3
    assert spy.runs() == []

    shop.edit("x", "z", "values.yaml")
    assert await rendered("text") == ["one z a", "one z a", "one  a"]
    shop.edit('"a"', '"b"')
    assert await rendered("text") == ["one z b", "one z b", "one  b"]
    shop.edit("one", "two", "site/templates/map.yaml")
    assert await rendered("text") == ["two z b", "two z b", "two  b"]
    assert "lint" in spy.runs()

    (tmp_path / "toys.json").write_text(definition(f"{shop.namespace}.test"))
    kubectl("create", "--validate=false", "-f", str(tmp_path / "toys.json"))
    kubectl("create", "configmap", "wanted")
    wait_for(lambda: f"{shop.namespace}.test" in str(cluster.get("/apis")), "the new group")
    shop.stack.forget_answers()
    assert await rendered("served") == ["true"] * 3
    assert await rendered("found") == ["true", "true", "false"]


async def test_a_broken_chart_is_not_rendered_again_until_it_changes(shop, site, spy):
    (site / "templates/map.yaml").write_text('{{ fail "no room" }}')
    write(shop, "k8s.helm.v4.Chart('new', chart='./site')")
    first = await refusal(shop)
    assert "no room" in first
    assert "template" in spy.runs()

    assert (await refusal(shop), spy.runs()) == (first, [])
    shop.edit("room", "time", "site/templates/map.yaml")
    assert "no time" in await refusal(shop)


async def test_an_edit_of_a_post_renderer_is_seen(shop, site):
    (shop.folder / "filter").write_text("#!/bin/sh\nsed s/one/two/\n")
    (shop.folder / "filter").chmod(0o755)
    write(shop, "k8s.helm.v4.Chart('new', chart='./site', post_renderer={'command': './filter'})")
    assert "filter" in (await shop.preview()).basis.sources

    shop.edit("two", "three", "filter")
    step = step_of(await shop.preview(), f"new:{shop.namespace}/new")
    assert step.record.inputs["data"]["text"].strip() == "three"


async def test_what_a_post_renderer_writes_is_no_source(shop, site):
    (shop.folder / "filter").write_text('#!/bin/sh\ntee "$1"\n')
    (shop.folder / "filter").chmod(0o755)
    (shop.folder / "rendered.yaml").write_text("an earlier render")
    renderer = {"command": "./filter", "args": ["rendered.yaml", "--only=**.yaml"]}
    write(shop, f"k8s.helm.v4.Chart('new', chart='./site', post_renderer={renderer})")

    sources = (await shop.preview()).basis.sources

    assert "filter" in sources
    assert not [each for each in sources if "rendered" in each or "only" in each]
    await shop.up()
