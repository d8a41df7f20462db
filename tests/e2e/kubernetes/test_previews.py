"""A preview never writes, and the one after an update is empty."""

import uuid

from engine.api.project import OpenProject
from engine.model.plan import ImportSpec, Kind
from engine.project.scaffold import create_project
from tests.e2e.kubernetes.helpers import deployment, files_in, is_write, objects, step_of, write
from tests.providers.kubernetes.samples import definition
from tests.support.projects import Shop, changes


async def test_no_kind_of_preview_writes_to_the_cluster_or_the_state(shop, cluster, audit, backend):
    crd, _ = definition()
    write(
        shop,
        f"""
        crd = {crd!r}
        k8s.apiextensions.v1.CustomResourceDefinition("widgets", **crd)
        Deployment("web", spec=pods(replicas=1))
        ConfigMap("fixed", metadata={{"name": "fixed"}}, immutable=True, data={{"v": "one"}})
        Secret("login", string_data={{"v": "one"}})
        ConfigMap("dropped")
        """,
    )
    await shop.up()
    cluster.create(shop.path("configmaps"), {"metadata": {"name": "stray"}})
    shop.edit("'kind': 'Widget'", "'kind': 'Widget', 'shortNames': ['wd']")
    shop.edit("replicas=1", "replicas=2")
    shop.edit('"one"', '"two"')
    shop.edit('ConfigMap("dropped")', 'ConfigMap("added", data={"new": "yes"})')
    assert len(audit.writes()) == 5
    before = files_in(backend, shop.folder)

    assert changes(await shop.preview()) == {
        "widgets": "update",
        "web": "update",
        "fixed": "replace",
        "login": "replace",
        "added": "create",
        "dropped": "delete",
    }
    await shop.preview(refresh=True)
    await shop.preview(replaces=(shop.urn("apps/v1:Deployment", "web"),))
    await shop.preview(kind=Kind.REFRESH)
    await shop.preview(kind=Kind.DESTROY)
    await shop.preview(kind=Kind.ROLLBACK, version=1)
    await shop.preview(kind=Kind.IMPORT, adopt=ImportSpec("kubernetes:core/v1:ConfigMap", "stray", "stray"))

    requests = audit.requests()
    tried = {each["objectRef"]["resource"] for each in requests if each["verb"] == "patch"}
    assert tried == {"customresourcedefinitions", "deployments", "configmaps", "secrets"}
    assert [each["requestURI"] for each in requests if is_write(each)] == []
    assert files_in(backend, shop.folder) == before


async def test_only_what_changed_is_tried_on_the_server_and_only_once(shop, audit):
    write(shop, 'for n in range(5): ConfigMap(f"c{n}", metadata={"name": f"c{n}"}, data={"v": str(n)})')
    await shop.up()
    shop.edit("str(n)", "str(n or 9)")
    audit.requests()

    first, second = await shop.preview(), await shop.preview()

    assert first.id == second.id
    assert [each["objectRef"]["name"] for each in audit.requests() if each["verb"] == "patch"] == ["c0"]


async def test_what_the_server_rewrites_is_no_change_and_no_write(shop, cluster, audit):
    write(
        shop,
        """
        limits = {"memory": "2048Mi", "cpu": "0.5"}
        Deployment("web", spec=pods(volumes=[], env=[], resources={"limits": limits}))
        Secret("login", string_data={"password": "hunter22"})
        Service("web", spec={"type": "NodePort", "ports": [{"port": 80}]})
        """,
    )
    await shop.up()
    [container] = deployment(shop, cluster)["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["limits"] == {"memory": "2Gi", "cpu": "500m"}
    audit.requests()

    assert not (await shop.preview()).has_work
    assert not (await shop.preview(kind=Kind.REFRESH)).has_work
    await shop.up(refresh=True)
    assert not (await shop.preview()).has_work
    shop.edit('"2048Mi"', '"2Gi"')
    assert (await shop.up()).update.counts == {"same": 4}
    assert audit.writes() == []


async def test_wordpress_lands_in_order_and_then_plans_nothing(shop, cluster, audit, tmp_path):
    site = Shop(create_project("wordpress", tmp_path / "site", "wordpress").root, shop.namespace)
    OpenProject(site.folder).create_stack("dev")
    site.stack.set_config("dbPassword", "hunter22", secret=True)
    try:
        report = await site.up()
        assert report.outputs["url"].startswith("http://192.0.2.")
        made = [each["objectRef"]["resource"] for each in audit.requests() if is_write(each)]
        assert sorted(made[:3]) == ["persistentvolumeclaims", "secrets", "services"]
        assert made[3:] == ["statefulsets", "deployments", "services"]
        assert [pod["status"]["phase"] for pod in objects(site, cluster, "pods").values()] == ["Running"] * 2
        assert not (await site.preview(refresh=True)).has_work

        site.edit("replicas=1", "replicas=2")
        plan = await site.preview()
        assert [(step.urn.kind, step.changed) for step in plan.changes] == [
            ("Deployment", (("spec", "replicas"),))
        ]
        assert plan.old_outputs == plan.new_outputs

        site.edit('"8Gi"', '"9Gi"')
        [database] = (step for step in (await site.preview()).changes if step.urn.kind == "StatefulSet")
        assert (database.op, database.delete_first, database.notes) == ("replace", True, ())
        site.edit('metadata={"name": "mariadb"},', "")
        [database] = (step for step in (await site.preview()).changes if step.urn.kind == "StatefulSet")
        assert (database.op, "new, empty volumes" in database.notes[0]) == ("replace", True)
    finally:
        await site.close()


async def test_what_goes_into_a_planned_namespace_is_flagged_as_unchecked(shop, cluster):
    name = f"test-{uuid.uuid4().hex[:10]}"
    write(
        shop,
        f"""
        space = Namespace("space", metadata={{"name": "{name}"}})
        Deployment("web", metadata={{"namespace": space.metadata.name}}, spec=pods())
        ConfigMap("by-name", metadata={{"namespace": "{name}"}})
        """,
    )
    plan = await shop.preview()

    assert changes(plan) == {"space": "create", "web": "create", "by-name": "create"}
    assert plan.diagnostics == ()
    assert step_of(plan, "space").notes == ()
    assert step_of(plan, "web").notes == (
        f'not checked by the server: the namespace "{name}" doesn\'t exist yet',
    )
    assert (await shop.stack.apply(plan)).update.succeeded
    shop.namespace = name
    assert deployment(shop, cluster)["status"]["readyReplicas"] == 1


async def test_manifests_components_and_custom_resources_plan_nothing_the_second_time(shop, cluster):
    crd, type_ = definition()
    api_version = type_.partition(":")[0]
    (shop.folder / "app.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: from-file}\ndata: {day: 2024-01-01}\n---\n"
        "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: robot}\n"
    )
    write(
        shop,
        f"""
        import yaml
        k8s.yaml.ConfigFile("app", file="app.yaml")
        loaded = yaml.safe_load("metadata: {{name: loaded}}\\nspec: {{ports: [{{port: 80, targetPort: 8080}}]}}")
        service = Service("loaded", **loaded)
        crd = k8s.apiextensions.v1.CustomResourceDefinition("widgets", **{crd!r})
        k8s.apiextensions.CustomResource(
            "widget", api_version="{api_version}", kind="Widget", metadata={{"name": "one"}},
            spec={{"size": 3, "snake_case": 1.5, "address": service.spec.cluster_ip}},
            opts=Options(depends_on=[crd]),
        )
        """,
    )
    await shop.up()

    assert objects(shop, cluster)["from-file"]["data"] == {"day": "2024-01-01"}
    address = objects(shop, cluster, "services")["loaded"]["spec"]["clusterIP"]
    widget = cluster.get(shop.path("widgets", "one", api_version))
    assert widget["spec"] == {"size": 3, "snake_case": 1.5, "address": address}
    assert not (await shop.preview(refresh=True)).has_work
    shop.edit("2024-01-01", "2025-01-01", "app.yaml")
    assert changes(await shop.preview()) == {"from-file": "update"}
