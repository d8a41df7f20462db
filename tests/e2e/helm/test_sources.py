"""Where charts come from."""

import pytest

from tests.e2e.helm.helpers import inside, release
from tests.e2e.kubernetes.helpers import refusal, step_of, write
from tests.support.charts import published, serving, write_chart

LOGIN = "username='me', password=Output.secret('sword' + 'fish')"


@pytest.fixture
def registry(helm, tmp_path):
    files = published(helm, tmp_path / "published", "1.0.0", "1.1.0", "2.0.0")
    with serving(files, "me:swordfish") as (address, asked):
        yield address, asked


async def test_a_repository_and_a_registry_with_a_password(shop, helm, registry):
    address, asked = registry
    write(
        shop,
        f"""
        from pulumi_kubernetes.helm import v3, v4
        repository = dict(repo="http://{address}", {LOGIN})
        plain = repository | {{"password": "swordfish"}}
        oci = "oci://{address}/charts/site"
        v3.Release("latest", chart="site", repository_opts=repository, skip_await=True)
        v3.Release("range", chart="site", version="^1", repository_opts=repository, skip_await=True)
        v3.Release("oci", chart=oci, version="1.0.0", repository_opts=dict({LOGIN}), skip_await=True)
        v4.Chart("four", chart=oci, repository_opts=dict({LOGIN}), skip_await=True)
        v3.Chart("three", v3.ChartOpts("site", fetch_opts=v3.FetchOpts(**plain), skip_await=True))
        """,
    )

    plan = await shop.preview()
    requests = len(asked)
    await shop.stack.apply(plan)

    charts = {each["name"].partition("-")[0]: each["chart"] for each in helm.json("list")}
    assert charts == {"latest": "site-2.0.0", "range": "site-1.1.0", "oci": "site-1.0.0"}
    assert sum(step.urn.kind == "Deployment" for step in plan.changes) == 2
    assert not (await shop.preview()).has_work
    assert len(asked) == requests


async def test_a_range_is_resolved_again_once_the_providers_have_forgotten_their_answers(
    shop, helm, tmp_path
):
    files = published(helm, tmp_path / "published", "1.0.0")
    with serving(files) as (address, _):
        write(
            shop, f"k8s.helm.v3.Release('web', chart='site', repository_opts={{'repo': 'http://{address}'}})"
        )
        await shop.preview()
        files |= published(helm, tmp_path / "published", "1.0.0", "1.1.0")
        assert step_of(await shop.preview(), "web").new.inputs["version"] == "1.0.0"

        shop.stack.forget_answers()

        assert step_of(await shop.preview(), "web").new.inputs["version"] == "1.1.0"


async def test_a_repository_that_helm_knows_by_name_and_a_plain_url(shop, helm, tmp_path):
    with serving(published(helm, tmp_path / "published", "1.0.0")) as (address, _):
        helm.run("repo", "add", "mine", f"http://{address}")
        names = "mine/site", f"http://{address}/site-1.0.0.tgz", "../published/site-1.0.0.tgz"
        write(shop, f"for n, name in enumerate({names}): k8s.helm.v3.Release(f'r{{n}}', chart=name)")

        plan = await shop.preview()

    assert [step_of(plan, f"r{n}").new.inputs["version"] for n in range(3)] == ["1.0.0"] * 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("password='wrong', username='me'), chart='site'", "401"),
        (f"{LOGIN}), chart='site', version='9'", "9"),
    ],
)
async def test_a_chart_that_cant_be_had_is_named(shop, registry, arguments, words):
    write(shop, f"k8s.helm.v3.Release('web', repository_opts=dict(repo='http://{registry[0]}', {arguments})")

    assert words in (await refusal(shop)).partition("helm:")[2]


async def test_a_saved_plan_installs_no_chart_that_was_published_after_it(shop, helm, tmp_path):
    files = published(helm, tmp_path / "published", "1.0.0")
    with serving(files) as (address, _):
        write(
            shop, f"k8s.helm.v3.Release('web', chart='site', repository_opts={{'repo': 'http://{address}'}})"
        )
        shop.run("preview", "--save-plan", "../plan.json")
        files |= published(helm, tmp_path / "published", "1.0.1")

        done = shop.run("up", "--plan", "../plan.json", "--yes", status=1)

    assert "its chart is not the one that the preview found" in done.stderr
    assert helm.releases() == {}


async def test_missing_dependencies_are_fetched_on_request(shop, chart):
    write_chart(shop.folder / "inner")
    for file in (chart / "templates").iterdir():
        file.unlink()
    shop.edit("name: site", "name: outer", "site/Chart.yaml")
    with (chart / "Chart.yaml").open("a") as file:
        file.write("dependencies: [{name: site, version: 1.0.0, repository: 'file://../inner'}]\n")
    release(shop)
    assert "missing in charts/ directory" in await refusal(shop)

    release(shop, "dependency_update=True")

    assert inside(await shop.preview()) == {"web-settings": "create", "web-web": "create"}
