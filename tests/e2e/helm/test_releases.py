"""`helm.v3.Release`, from its install to its uninstall."""

import base64
import hashlib
import json

import pytest

from engine.api.plans import consent
from engine.model.plan import Kind, Request
from tests.e2e.helm.helpers import inside, part, release, up_saying_yes, warnings
from tests.e2e.kubernetes.helpers import deployment, diff_text, files_in, objects, refusal, step_of, write
from tests.support.charts import definition, write_chart
from tests.support.projects import changes


async def test_install_upgrade_and_uninstall(shop, cluster, chart, helm, audit):
    exported = "[web.status.revision, web.status.app_version, web.resource_names]"
    release(shop, f"values={{'replicas': 2}})\npulumi.export('all', {exported}")
    plan = await shop.preview()
    assert inside(plan) == {"web-settings": "create", "web-web": "create"}
    assert (step_of(plan, "web").notes, audit.writes(), helm.releases()) == ((), [], {})

    report = await shop.stack.apply(plan)
    assert helm.releases() == {"web": ("deployed", 1)}
    assert deployment(shop, cluster)["status"]["readyReplicas"] == 2
    *status, names = report.outputs["all"]
    assert status == [1, "7"]
    assert names == {"ConfigMap/v1": ["web-settings"], "Deployment.apps/apps/v1": ["web-web"]}
    assert not (await shop.preview()).has_work
    assert not (await shop.preview(refresh=True)).has_work

    shop.edit("values={'replicas': 2}", "")
    plan = await shop.preview()
    assert inside(plan) == {"web-settings": "same", "web-web": "update"}
    assert diff_text(part(plan, "web-web")) == "  spec\n~   replicas 2 → 1"
    await shop.stack.apply(plan)
    assert deployment(shop, cluster)["spec"]["replicas"] == 1

    plan = await shop.preview(kind=Kind.DESTROY)
    assert inside(plan) == {"web-settings": "delete", "web-web": "delete"}
    await shop.stack.apply(plan)
    assert (helm.releases(), objects(shop, cluster)) == ({}, {})


async def test_an_edit_of_the_chart_counts_only_if_it_renders_otherwise(shop, cluster, chart):
    release(shop, "skip_await=True")
    await shop.up()
    (chart / "README.md").write_text("Words.")
    assert not (await shop.preview()).has_work

    shop.edit("greeting:", "salute:", "site/templates/settings.yaml")
    plan = await shop.preview()
    assert (changes(plan), inside(plan)["web-settings"]) == ({"web": "update"}, "update")
    assert {"site/templates/settings.yaml", "site/templates/"} <= plan.basis.sources.keys()

    await shop.stack.apply(plan)
    assert objects(shop, cluster)["web-settings"]["data"] == {"salute": "hello", "kubernetes": "34"}
    assert "the chart ./site has changed since" in await refusal(shop, kind=Kind.ROLLBACK, version=1)


async def test_values_files_are_merged_and_their_surprises_named(shop, cluster, chart, helm):
    (shop.folder / "base.yaml").write_text("\ufeffgreeting: 1000000\r\nmore: {a: y, b: 1}\r\n")
    files = "[pulumi.FileAsset('base.yaml'), pulumi.StringAsset('more: {b: 2, c: 2}')]"
    release(shop, f"skip_await=True, value_yaml_files={files}, values={{'more': {{'c': 'y', 'd': '😀'}}}}")

    plan = await shop.preview()

    assert "base.yaml:2: helm reads the unquoted y as a boolean" in warnings(plan)
    assert "helm renders 1000000 as 1e+06 in ConfigMap web-settings" in warnings(plan)
    assert 'greeting: "1e+06"' in diff_text(part(plan, "web-settings"))
    assert 'c: "y"' in diff_text(step_of(plan, "web"))
    await shop.stack.apply(plan)
    assert helm.json("get", "values", "web")["more"] == {"a": True, "b": 2, "c": "y", "d": "😀"}
    assert objects(shop, cluster)["web-settings"]["data"]["greeting"] == "1e+06"


@pytest.mark.parametrize(
    "declaration",
    [
        "k8s.helm.v3.Release('web', name='web', chart='./site', values=values, skip_await=True)",
        "k8s.helm.v3.Chart('web', k8s.helm.v3.LocalChartOpts('site', values=values, skip_await=True))",
        "k8s.helm.v4.Chart('web', chart='./site', values=values, skip_await=True)",
    ],
    ids=["release", "v3", "v4"],
)
async def test_what_a_secret_flows_into_is_secret_and_the_rest_is_not(
    shop, cluster, chart, backend, declaration, tmp_path, tools_folder, monkeypatch
):
    (spy := tmp_path / "tools/helm").parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/arguments\nexec {tools_folder}/helm "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("STACKDECK_TOOLS", str(spy.parent))
    write(shop, f"values = {{'password': Output.secret('sword' + 'fish')}}\n{declaration}")
    login, checksum = base64.b64encode(b"admin:swordfish").decode(), hashlib.sha256(b"swordfish").hexdigest()

    shown = shop.run("preview", "--diff", "--save-plan", "plan.json").stdout
    await shop.up()

    pod = deployment(shop, cluster)["spec"]["template"]
    assert (pod["metadata"]["annotations"]["checksum"], pod["spec"]["containers"][0]["args"][0]) == (
        checksum,
        f"--login={login}",
    )
    assert all(
        text in shown for text in ("checksum: [secret]", "- [secret]", "- --verbose", "image: nginx:1.27")
    )
    stored = b"".join(data for _, data in files_in(backend, shop.folder).values()).decode(errors="replace")
    everything = shown + stored + (tmp_path / "arguments").read_text()
    assert [text for text in ("swordfish", login, checksum) if text in everything] == []
    runs = (tmp_path / "arguments").read_text()
    assert not (await shop.preview()).has_work
    assert (tmp_path / "arguments").read_text() == runs


async def test_an_upgrade_that_drops_a_claim_needs_the_stacks_name(shop, chart):
    release(shop, "values={'claim': True}, skip_await=True")
    await shop.up()
    shop.edit("'claim': True", "'claim': False")

    plan = await shop.preview()

    assert (changes(plan), inside(plan)["web-data"]) == ({"web": "update"}, "delete")
    assert consent.needs_typed_name(plan)


async def test_with_an_unknown_value_its_objects_are_undetermined(shop, cluster, chart):
    release(shop, "skip_await=True")
    await shop.up()
    release(shop, "skip_await=True, values={'greeting': uid}", "uid = ConfigMap('new').metadata.uid")

    plan = await shop.preview()

    assert inside(plan) == {"web-settings": "?", "web-web": "?"}
    assert await up_saying_yes(shop, plan) == []
    assert len(objects(shop, cluster)["web-settings"]["data"]["greeting"]) == 36


async def test_a_release_that_exists_is_not_taken_over_but_can_be_imported(shop, chart, helm):
    helm.run("install", "web", chart, "--set", "greeting=hi")
    release(shop, "values={'greeting': 'hi'}")
    assert f'adopt it with the option import_="{shop.namespace}/web"' in await refusal(shop)

    shop.edit("'hi'}", f"'hi'}}, opts=Options(import_='{shop.namespace}/web')")
    await shop.up()

    assert not (await shop.preview()).has_work
    write(shop, f"pulumi.export('it', k8s.helm.v3.Release.get('it', '{shop.namespace}/web').values)")
    assert (await shop.preview()).new_outputs == {"it": {"greeting": "hi"}}


async def test_what_was_done_with_helm_by_hand_shows_after_a_refresh(shop, cluster, chart, helm):
    release(shop, "values={'greeting': 'hi'}, skip_await=True")
    await shop.up()
    helm.run("upgrade", "web", chart, "--set", "greeting=tampered")

    plan = await shop.preview(refresh=True)
    assert "greeting tampered → hi" in diff_text(part(plan, "web-settings"))
    await shop.stack.apply(plan)
    assert objects(shop, cluster)["web-settings"]["data"]["greeting"] == "hi"

    helm.run("uninstall", "web")
    helm.run("install", "web", chart)
    await shop.up(kind=Kind.DESTROY)
    assert helm.releases() == {"web": ("deployed", 1)}


async def test_an_operator_and_its_kinds_in_one_update_and_a_preview_that_leaves_its_crds(
    shop, cluster, chart, audit
):
    group = f"{shop.namespace}.example.com"
    (chart / "crds").mkdir()
    (chart / "crds/toys.yaml").write_text(definition(group))
    write_chart(
        chart, toy=json.dumps({"apiVersion": f"{group}/v1", "kind": "Toy", "metadata": {"name": "own"}})
    )
    (shop.folder / "toy.yaml").write_text(f"apiVersion: {group}/v1\nkind: Toy\nmetadata: {{name: mine}}\n")
    release(shop, "skip_await=True)\nk8s.yaml.v2.ConfigFile('toys', file='toy.yaml'")

    plan = await shop.preview()
    assert (inside(plan)[f"toys.{group}"], warnings(plan)) == ("create", "")
    assert await up_saying_yes(shop, plan) == []
    assert sorted(objects(shop, cluster, "toys", f"{group}/v1")) == ["mine", "own"]
    assert not (await shop.preview()).has_work

    (chart / "crds/toys.yaml").write_text(definition(group).replace("Namespaced", "Cluster"))
    shop.edit("skip_await=True", "skip_await=True, values={'replicas': 0}")
    audit.requests()
    plan = await shop.preview()
    assert f"so this stays as it is: toys.{group}" in warnings(plan)
    assert audit.writes() == []


async def test_the_preview_says_what_the_server_would_refuse(shop, chart):
    release(shop, "skip_await=True")
    await shop.up()

    shop.edit('{app: "{{ .Release.Name }}"}', "{app: other}", "site/templates/web.yaml")

    assert "field is immutable" in warnings(await shop.preview())


@pytest.mark.parametrize(
    ("arguments", "template", "words"),
    [
        ("", "{{ .Values.a.b }}", "site/templates/bad.yaml:1"),
        ("", "a: [", "bad.yaml"),
        ("values={'a': 1}, value_yaml_files=['values.yaml']", "", "takes assets"),
        (
            "lint=True",
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: bare}\nspec: {}",
            "matchLabels",
        ),
    ],
)
async def test_a_mistake_in_a_chart_is_named_in_the_preview(shop, chart, arguments, template, words):
    write_chart(chart, bad=template)
    release(shop, arguments)

    said = await refusal(shop)

    assert said.startswith('Release "web" (__main__.py:')
    assert words in said


async def test_helm_goes_to_the_providers_cluster_whatever_the_environment_says(
    shop, chart, helm, monkeypatch
):
    release(
        shop, "skip_await=True, namespace='made-' + NAME, create_namespace=True", f"NAME = {shop.namespace!r}"
    )
    with monkeypatch.context() as patch:
        for name, value in (
            ("KUBEAPISERVER", "https://127.0.0.1:1"),
            ("KUBECONTEXT", "other"),
            ("NAMESPACE", "x"),
        ):
            patch.setenv(f"HELM_{name}", value)
        assert not (await shop.stack.apply(Request())).diagnostics

    assert [each["name"] for each in helm.json("list", "--namespace", f"made-{shop.namespace}")] == ["web"]


async def test_force_update_replaces_the_objects(shop, cluster, chart):
    release(shop, "skip_await=True")
    await shop.up()
    cluster.patch(shop.path("configmaps", "web-settings"), {"data": {"extra": "by hand"}})
    release(shop, "skip_await=True, force_update=True, values={'greeting': 'hi'}")

    await shop.up()

    assert objects(shop, cluster)["web-settings"]["data"] == {"greeting": "hi", "kubernetes": "34"}


@pytest.mark.parametrize("kind", ["v3.Release", "v4.Chart"])
async def test_what_a_chart_makes_of_secret_config_that_is_read_as_text_is_secret(shop, chart, planted, kind):
    shop.stack.set_config("pw", password := planted.new(), secret=True)
    shop.stack.set_config("digit", "1", secret=True)
    planted.add(hashlib.sha256(password.encode()).hexdigest())
    values = "{'password': pulumi.Config().require('pw')}"
    write(shop, f"k8s.helm.{kind}('web', name='web', chart='./site', values={values}, skip_await=True)")

    await shop.up()

    assert not (await shop.preview(refresh=True)).has_work
    await shop.up(kind=Kind.DESTROY)
