"""Charts whose objects depend on what earlier steps of the same plan bring."""

import json

import pytest

from engine.model.plan import Op
from engine.planning.parts import with_parts
from tests.e2e.helm.helpers import up_saying_yes, warnings
from tests.e2e.kubernetes.helpers import objects, refusal, write
from tests.support.charts import definition
from tests.support.gitops import define

DECLARATIONS = {
    "release": "k8s.helm.v3.Release({0!r}, name={0!r}, chart='./{0}', skip_await=True, {1})",
    "v4": "k8s.helm.v4.Chart({0!r}, chart='./{0}', skip_await=True, {1})",
    "v3": "k8s.helm.v3.Chart({0!r}, k8s.helm.v3.LocalChartOpts({0!r}, skip_await=True), {1})",
}
AFTER = "opts=Options(depends_on=[first])"
SETTINGS = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}\n"
OPERATOR = "first = Deployment('operator', spec=pods())"


@pytest.fixture
def group(shop):
    return f"{shop.namespace}.example.com"


def chart(shop, name, **files):
    """`files` are by folder: `templates` and `crds`."""
    for folder, text in files.items():
        (shop.folder / name / folder).mkdir(parents=True, exist_ok=True)
        (shop.folder / name / folder / "all.yaml").write_text(text)
    (shop.folder / name / "Chart.yaml").write_text(f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n")


def if_served(api, then, otherwise=""):
    test = f'{{{{ if .Capabilities.APIVersions.Has "{api}" }}}}'
    return f"{SETTINGS % 'always'}---\n{test}\n{then}\n{{{{ else }}}}\n{otherwise}\n{{{{ end }}}}"


def toy(group):
    return f"{{apiVersion: {group}/v1, kind: Toy, metadata: {{name: ball}}}}"


def declared(kind, name, options=""):
    return DECLARATIONS[kind].format(name, options)


def created(plan):
    return {step.urn.kind for step in with_parts(plan.steps) if step.op is Op.CREATE}


async def converges(shop, plan):
    """As under --plan, nobody can be asked."""
    report = await shop.stack.apply(plan)
    assert report.update.succeeded, [each.headline for each in report.diagnostics]
    assert not (await shop.preview()).has_work


@pytest.mark.parametrize(
    ("supplier", "folder", "user", "otherwise"),
    [
        ("release", "crds", "release", ""),
        ("v4", "templates", "release", '{{ fail "no toys" }}'),
        ("release", "templates", "v4", ""),
        ("v4", "crds", "v4", '{{ fail "no toys" }}'),
        ("v4", "crds", "v3", '{{ fail "no toys" }}'),
    ],
)
async def test_a_chart_is_rendered_with_the_kinds_that_its_dependencies_bring(
    shop, cluster, helm, group, supplier, folder, user, otherwise
):
    chart(shop, "operator", **{"templates": SETTINGS % "operator", folder: definition(group)})
    chart(shop, "app", templates=if_served(f"{group}/v1/Toy", toy(group), otherwise))
    between = f"first = ConfigMap('between', {AFTER})"
    write(shop, f"first = {declared(supplier, 'operator')}\n{between}\n{declared(user, 'app', AFTER)}")

    plan = await shop.preview()

    assert "Toy" in created(plan)
    await converges(shop, plan)
    assert list(objects(shop, cluster, "toys", f"{group}/v1")) == ["ball"]


@pytest.mark.parametrize("kind", ["release", "v4"])
async def test_a_chart_sees_its_own_crds(shop, cluster, helm, group, kind):
    chart(shop, "app", crds=definition(group), templates=if_served(f"{group}/v1", SETTINGS % "extra"))
    write(shop, declared(kind, "app").replace("skip_await=True, ", ""))

    await converges(shop, await shop.preview())

    assert set(objects(shop, cluster)) == {"always", "extra"}


async def test_an_unchanged_release_is_upgraded_when_a_new_dependency_brings_its_kind(
    shop, cluster, helm, group
):
    chart(shop, "app", templates=if_served(f"{group}/v1", toy(group)))
    write(shop, declared("release", "app"))
    await shop.up()
    (shop.folder / "crd.yaml").write_text(definition(group))
    write(
        shop, f"first = k8s.yaml.v2.ConfigFile('crd', file='crd.yaml')\n{declared('release', 'app', AFTER)}"
    )

    await converges(shop, await shop.preview())

    assert list(objects(shop, cluster, "toys", f"{group}/v1")) == ["ball"]


@pytest.mark.parametrize("kind", ["release", "v4"])
async def test_a_chart_that_needs_a_kind_which_a_dependencys_pods_may_install_is_undetermined(
    shop, cluster, helm, group, kind
):
    chart(shop, "app", templates=if_served(f"{group}/v1", toy(group), '{{ fail "no toys" }}'))
    write(shop, declared(kind, "app"))
    assert "no toys" in await refusal(shop)
    write(shop, f"{OPERATOR}\n{declared(kind, 'app', AFTER)}")

    plan = await shop.preview()
    assert "undetermined until its dependencies have been applied" in warnings(plan)

    define(cluster, json.loads(definition(group)))
    await up_saying_yes(shop, plan)
    assert list(objects(shop, cluster, "toys", f"{group}/v1")) == ["ball"]


async def test_another_mistake_in_such_a_chart_still_fails_the_preview(shop, helm, group):
    chart(shop, "app", templates=if_served(f"{group}/v1", "") + '{{ required "no size" .Values.size }}')
    write(shop, f"{OPERATOR}\n{declared('v4', 'app', AFTER)}")

    assert "no size" in await refusal(shop)


@pytest.mark.parametrize("kind", ["release", "v4"])
async def test_a_chart_that_needs_an_object_of_a_dependency_is_undetermined(shop, cluster, helm, kind):
    needs = '{{ if not (lookup "v1" "Secret" .Release.Namespace "login") }}{{ fail "no login" }}{{ end }}\n'
    chart(shop, "app", templates=needs + SETTINGS % "always")
    write(shop, f"first = Secret('login', metadata={{'name': 'login'}})\n{declared(kind, 'app', AFTER)}")

    await up_saying_yes(shop, await shop.preview())

    assert list(objects(shop, cluster)) == ["always"]
    assert not (await shop.preview()).has_work


async def test_a_release_asks_before_it_makes_an_object_that_its_plan_lacks(shop, cluster, helm, group):
    chart(shop, "app", templates=if_served(f"{group}/v1", toy(group)))
    write(shop, declared("release", "app"))
    plan = await shop.preview()
    define(cluster, json.loads(definition(group)))

    report = await shop.stack.apply(plan)

    [error] = (each for each in report.diagnostics if each.is_error)
    assert f"Toy {shop.namespace}/ball: its create was not approved" in error.headline
    assert (helm.releases(), objects(shop, cluster)) == ({}, {})


async def test_an_undetermined_release_deletes_no_claim(shop, cluster, helm):
    claim = (
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},"
        " spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
    )
    chart(
        shop,
        "app",
        templates=f"{SETTINGS % 'always'}---\n{{{{ if not .Values.id }}}}\n{claim}\n{{{{ end }}}}",
    )
    write(shop, declared("release", "app"))
    await shop.up()
    write(shop, declared("release", "app", "values={'id': ConfigMap('new').metadata.uid}"))

    report = await shop.stack.apply(await shop.preview())

    [error] = (each for each in report.diagnostics if each.is_error)
    assert "/data: the plan doesn't have this delete" in error.headline
    assert "deletionTimestamp" not in objects(shop, cluster, "persistentvolumeclaims")["data"]["metadata"]
    assert [step.holds_data for step in with_parts((await shop.preview()).steps) if step.op is Op.DELETE] == [
        True
    ]
