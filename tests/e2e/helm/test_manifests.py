"""The `yaml` and `kustomize` components."""

import pytest

from engine.model.plan import Kind
from engine.model.values import Secret
from tests.e2e.helm.helpers import up_saying_yes
from tests.e2e.kubernetes.helpers import objects, refusal, step_of, write
from tests.support.charts import definition, serving
from tests.support.projects import changes


def config_map(name, more=""):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}{more}}}\ndata: {{a: b}}\n"


def save(shop, name, text, encoding="utf-8"):
    (shop.folder / name).parent.mkdir(parents=True, exist_ok=True)
    (shop.folder / name).write_bytes(text.encode(encoding))


async def test_a_file_is_applied_in_the_order_that_its_objects_need(shop, cluster, audit):
    space, group = f"in-{shop.namespace}", f"{shop.namespace}.example.com"
    after = f", annotations: {{config.kubernetes.io/depends-on: {group}/namespaces/{space}/Toy/toy}}"
    documents = [
        config_map("last", after),
        f"apiVersion: {group}/v1\nkind: Toy\nmetadata: {{name: toy, namespace: {space}}}\nextra: [y]",
        definition(group),
        f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: {space}}}",
    ]
    save(shop, "app.yaml", "\ufeff" + "\n---\n".join(documents).replace("\n", "\r\n"))
    write(
        shop,
        "app = k8s.yaml.v2.ConfigFile('app', file='app.yaml')\nConfigMap('user', opts=Options(depends_on=[app]))",
    )

    await shop.up()

    written = [name.partition("-")[0] for _, name in audit.writes()]
    assert written[2:] == ["toy", "last", "user"]
    assert cluster.get(f"/apis/{group}/v1/namespaces/{space}/toys/toy")["extra"] == [True]
    plan = await shop.preview()
    assert not plan.has_work
    assert step_of(plan, f"app:{shop.namespace}/last").location.line == 4
    destroyed = [step.urn.name.rpartition("/")[2] for step in (await shop.preview(kind=Kind.DESTROY)).changes]
    assert destroyed[:3] == ["user", "last", "toy"]


async def test_a_group_takes_patterns_urls_text_and_objects(shop, cluster):
    save(shop, "parts/one.yaml", config_map("one"), "utf-16")
    with serving({"/far.yaml": ("text/yaml", config_map("far").encode())}) as (address, _):
        write(
            shop,
            f"""
            def label(args):
                if args.custom:
                    args.props["metadata"]["labels"] = {{"seen": "yes"}}
                    return pulumi.ResourceTransformResult(args.props, args.opts)

            text = Output.secret("swordfish").apply(lambda word: {config_map("text")!r}.replace(": b", ": " + word))
            given = dict(apiVersion="v1", kind="Secret", metadata={{"name": "given"}}, stringData={{"a": "b"}})
            k8s.yaml.v2.ConfigGroup(
                "all", files=["parts/*.yaml", "http://{address}/far.yaml"], yaml=text, objs=[given],
                resource_prefix="", opts=Options(transforms=[label]),
            )
            """,
        )
        plan = await shop.preview()
        await shop.stack.apply(plan)

        assert {name: each["metadata"]["labels"] for name, each in objects(shop, cluster).items()} == {
            name: {"seen": "yes"} for name in ("one", "far", "text")
        }
        assert step_of(plan, f"{shop.namespace}/text").new.inputs["data"] == Secret({"a": "swordfish"})
        assert {"parts/", "parts/one.yaml"} <= plan.basis.sources.keys()
        save(shop, "parts/two.yaml", config_map("two"))
        assert changes(await shop.preview()) == {f"{shop.namespace}/two": "create"}


@pytest.mark.parametrize("declaration", ["Directory('app', 'prod')", "v2.Directory('app', directory='prod')"])
async def test_kustomize_follows_every_file_that_it_uses(shop, cluster, declaration):
    save(
        shop,
        "base/kustomization.yaml",
        "resources: [map.yaml]\nconfigMapGenerator: [{name: gen, files: [k=motd.txt]}]",
    )
    save(shop, "base/map.yaml", config_map("map"))
    save(shop, "base/motd.txt", "hello")
    save(shop, "prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-")
    write(shop, f"k8s.kustomize.{declaration}")
    await shop.up()
    assert sorted(name[:8] for name in objects(shop, cluster)) == ["prod-gen", "prod-map"]

    save(shop, "base/motd.txt", "goodbye")
    plan = await shop.preview()

    assert sorted(changes(plan).values()) == ["create", "delete"]
    assert {"base/map.yaml", "base/motd.txt", "prod/kustomization.yaml"} <= plan.basis.sources.keys()


async def test_the_old_config_file_reads_what_people_save(shop, cluster):
    listed = "apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: listed}, immutable: y}]"
    save(shop, "app.yaml", f"\ufeff# Hello\n---\n{config_map('one')}---\n---\n{listed}".replace("\n", "\r\n"))
    write(shop, "k8s.yaml.ConfigFile('app', 'app.yaml')")

    await shop.up()

    assert {name: each.get("immutable") for name, each in objects(shop, cluster).items()} == {
        "one": None,
        "listed": True,
    }


async def test_a_broken_file_is_named_and_deletes_nothing(shop, subtests):
    save(shop, "app.yaml", config_map("one"))
    write(shop, "k8s.yaml.v2.ConfigFile('app', file='app.yaml')")
    await shop.up()
    needs = (
        ", annotations: {{config.kubernetes.io/depends-on: /namespaces/" + shop.namespace + "/ConfigMap/{}}}"
    )
    for text, words in {
        "a: [\nb: 1\n": "app.yaml is not valid YAML at line 2",
        f"{config_map('one')}---\n{config_map('one')}": "/one twice",
        "apiVersion: v1\nkind: ConfigMap": "a ConfigMap in it has no metadata.name",
        config_map("one", needs.format("gone")): "/gone, which is not among these objects",
        config_map("one", needs.format("one")): "depend on each other",
    }.items():
        with subtests.test(words):
            save(shop, "app.yaml", text)
            said = await refusal(shop)
            assert said.startswith('ConfigFile "app" (__main__.py:4): ')
            assert words in said
            assert "delete" not in changes(await shop.stack.preview()).values()


async def test_a_cluster_wide_object_outlives_the_guess_that_its_kind_has_namespaces(shop, cluster):
    group = f"{shop.namespace}.example.com"
    save(shop, "kind.yaml", definition(group).replace("Namespaced", "Cluster"))
    save(shop, "toy.yaml", f"apiVersion: {group}/v1\nkind: Toy\nmetadata: {{name: toy}}")
    write(shop, "for name in 'toy', 'kind': k8s.yaml.v2.ConfigFile(name, file=f'{name}.yaml')")
    await up_saying_yes(shop, await shop.preview())
    made = cluster.get(f"/apis/{group}/v1/toys/toy")["metadata"]["uid"]

    assert changes(await shop.preview()) == {}
    await shop.up()

    assert cluster.get(f"/apis/{group}/v1/toys/toy")["metadata"]["uid"] == made
    assert not (await shop.preview()).has_work
