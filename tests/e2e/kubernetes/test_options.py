"""Resource options, from the SDK's spelling to what the cluster then holds."""

from engine.model.plan import Kind
from engine.model.values import Secret
from tests.e2e.kubernetes.helpers import deployment, objects, refusal, step_of, uids, write
from tests.support.projects import changes


async def test_a_replacement_creates_first_unless_it_is_told_not_to(shop, cluster, audit):
    write(
        shop,
        """
        settings = ConfigMap("settings", data={"v": "one"})
        Deployment("web", spec=pods(env_from=[{"config_map_ref": {"name": settings.metadata.name}}]))
        """,
    )
    await shop.up()
    [first], web = objects(shop, cluster), deployment(shop, cluster)["metadata"]["name"]
    audit.requests()

    shop.edit('"one"', '"two"')
    await shop.up()
    [second] = objects(shop, cluster)
    assert audit.writes() == [("patch", second), ("patch", web), ("delete", first)]

    shop.edit('"two"}', '"three"}, opts=Options(delete_before_replace=True)')
    await shop.up()
    [third] = objects(shop, cluster)
    assert audit.writes() == [("delete", second), ("patch", third), ("patch", web)]


async def test_protect_retain_on_delete_and_deleted_with_decide_what_a_destroy_deletes(shop, cluster, audit):
    write(
        shop,
        """
        def named(name, **options):
            return ConfigMap(name, metadata={"name": name}, opts=Options(**options))
        guarded = named("guarded", protect=True)
        named("retained", retain_on_delete=True)
        named("follower", deleted_with=guarded)
        named("user", depends_on=[guarded])
        """,
    )
    await shop.up()
    assert 'ConfigMap "guarded"' in await refusal(shop, kind=Kind.DESTROY)

    shop.edit("protect=True", "protect=False")
    audit.requests()
    await shop.up()
    await shop.up(kind=Kind.DESTROY)

    assert audit.writes() == [("delete", "user"), ("delete", "guarded")]
    assert objects(shop, cluster).keys() == {"retained", "follower"}
    assert shop.stack.snapshot().records == ()


async def test_ignore_changes_and_replace_on_changes_take_paths(shop, cluster):
    write(
        shop,
        """
        options = Options(ignore_changes=["spec.replicas"], replace_on_changes=["metadata.labels"])
        Deployment("web", metadata={"labels": {"v": "one"}}, spec=pods("nginx:1", replicas=0), opts=options)
        """,
    )
    await shop.up()
    name = deployment(shop, cluster)["metadata"]["name"]
    shop.edit("replicas=0", "replicas=3")
    assert not (await shop.preview()).has_changes

    cluster.patch(shop.path("deployments", name, "apps/v1"), {"spec": {"replicas": 1}}, "an-autoscaler")
    shop.edit("nginx:1", "nginx:2")
    await shop.up(refresh=True)
    assert deployment(shop, cluster)["spec"]["replicas"] == 1

    shop.edit('"one"', '"two"')
    assert changes(await shop.preview()) == {"web": "replace"}


async def test_an_alias_moves_a_resource_under_a_parent_and_keeps_its_generated_name(shop, cluster, audit):
    write(shop, 'ConfigMap("settings", data={"a": "1"})')
    await shop.up()
    audit.requests()
    write(
        shop,
        """
        group = pulumi.ComponentResource("shop:index:Group", "group")
        alias = pulumi.Alias(name="settings", parent=pulumi.ROOT_STACK_RESOURCE)
        ConfigMap("options", data={"a": "1"}, opts=Options(parent=group, aliases=[alias]))
        """,
    )
    await shop.up()
    shop.edit(", aliases=[alias]", "")

    assert not (await shop.preview()).has_work
    assert audit.writes() == []


async def test_a_newer_api_version_is_the_same_object(shop, cluster):
    write(
        shop,
        """
        target = {"api_version": "apps/v1", "kind": "Deployment", "name": "web"}
        k8s.autoscaling.v1.HorizontalPodAutoscaler("web", spec={"max_replicas": 3, "scale_target_ref": target})
        """,
    )
    await shop.up()
    before = uids(shop, cluster, "horizontalpodautoscalers", "autoscaling/v2")
    shop.edit("autoscaling.v1", "autoscaling.v2")

    await shop.up()

    assert uids(shop, cluster, "horizontalpodautoscalers", "autoscaling/v2") == before
    assert not (await shop.preview(refresh=True)).has_work


async def test_import_adopts_and_get_only_reads(shop, cluster, audit):
    for name in "adopted", "read":
        cluster.create(shop.path("configmaps"), {"metadata": {"name": name}, "data": {"v": "one"}})
    write(
        shop,
        f"""
        options = Options(import_="{shop.namespace}/adopted", additional_secret_outputs=["data"])
        adopted = ConfigMap("adopted", metadata={{"name": "adopted"}}, data={{"v": "one"}}, opts=options)
        pulumi.export("adopted", adopted.data["v"])
        pulumi.export("read", ConfigMap.get("read", "{shop.namespace}/read").data["v"])
        """,
    )
    report = await shop.up()
    assert report.update.counts == {"create": 1, "import": 1, "read": 1}
    assert shop.stack.snapshot(reveal=True).outputs == {"adopted": Secret("one"), "read": "one"}
    assert audit.writes() == []

    cluster.patch(shop.path("configmaps", "read"), {"data": {"v": "two"}})
    assert (await shop.preview()).new_outputs["read"] == "two"
    await shop.up(kind=Kind.DESTROY)
    assert list(objects(shop, cluster)) == ["read"]
    write(shop, 'ConfigMap.get("missing", "missing")')
    assert 'ConfigMap "missing" (__main__.py:4)' in await refusal(shop)


async def test_a_step_that_times_out_stops_its_dependants_and_the_next_update_goes_on(shop, cluster):
    write(
        shop,
        """
        limits = pulumi.CustomTimeouts(create="2s")
        web = Deployment("web", spec=pods("does-not-exist"), opts=Options(custom_timeouts=limits))
        ConfigMap("after", metadata={"name": "after"}, opts=Options(depends_on=[web]))
        ConfigMap("beside", metadata={"name": "beside"})
        """,
    )
    report = await shop.stack.apply(await shop.preview())
    # A warning that it can't succeed comes first, if the pod gets that far in time.
    error = report.diagnostics[-1]
    assert error.headline.startswith('Deployment "web" (__main__.py:5): not ready after 2 s')
    assert list(objects(shop, cluster)) == ["beside"]
    uid = deployment(shop, cluster)["metadata"]["uid"]

    shop.edit("does-not-exist", "nginx")
    assert changes(await shop.preview()) == {"web": "update", "after": "create"}
    await shop.up()
    assert deployment(shop, cluster)["metadata"]["uid"] == uid


async def test_transformations_and_transforms_reach_the_cluster(shop, cluster, capfd):
    write(
        shop,
        """
        def add(key):
            def transform(args):
                if args.type_.endswith("ConfigMap"):
                    data = {**args.props["data"], key: "y"}
                    return pulumi.ResourceTransformResult({**args.props, "data": data}, args.opts)
            return transform

        def transformation(args):
            args.props["data"] = {"transformation": "y"}
            return pulumi.ResourceTransformationResult(args.props, args.opts)

        pulumi.runtime.register_resource_transform(add("stack"))
        group = pulumi.ComponentResource("shop:index:Group", "group", opts=Options(transforms=[add("parent")]))
        ConfigMap("a", opts=Options(parent=group, transformations=[transformation]))
        """,
    )
    await shop.up()

    [made] = objects(shop, cluster).values()
    assert made["data"].keys() == {"transformation", "parent", "stack"}
    assert step_of(await shop.preview(), "a").op == "same"
    assert capfd.readouterr().err == ""
