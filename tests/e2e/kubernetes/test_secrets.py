"""A secret masks itself, and nothing beside it."""

import base64
import json

import yaml

from engine.model.plan import ImportSpec, Kind
from engine.model.values import Secret
from tests.e2e.kubernetes.helpers import diff_text, files_in, objects, refusal, step_of, write
from tests.support.projects import changes

PASSWORD = "planted-7f3a9c51"


def holds_password(text: str) -> bool:
    return PASSWORD in text or base64.b64encode(PASSWORD.encode()).decode()[:-4] in text


async def test_a_change_beside_a_secret_is_shown_and_the_secret_is_not(shop, cluster, backend):
    shop.stack.set_config("password", PASSWORD, secret=True)
    write(
        shop,
        """
        password = pulumi.Config().require_secret("password")
        login = Secret("login", string_data={"password": password})
        env = [
            {"name": "BY_NAME", "value_from": {"secret_key_ref": {"name": login.metadata.name, "key": "password"}}},
            {"name": "INLINE", "value": password},
        ]
        web = Deployment("web", spec=pods(env=env, resources={"limits": {"cpu": "100m"}}))
        password.apply(lambda text: print("it is", text))
        Output.secret("made-" + "here").apply(print)
        pulumi.export("spec", web.spec)
        """,
    )
    first = await shop.preview()
    report = await shop.stack.apply(first)
    assert sorted(each.message for each in report.diagnostics) == ["[secret]", "it is [secret]"]
    [login] = objects(shop, cluster, "secrets").values()
    assert login["metadata"]["annotations"] == {"pulumi.com/autonamed": "true"}

    shop.edit("100m", "200m")
    second = await shop.preview()
    assert changes(second) == {"web": "update"}
    assert "cpu 100m → 200m" in diff_text(step_of(second, "web"))

    shop.stack.set_config("password", PASSWORD + "-next", secret=True)
    third = await shop.preview()
    assert changes(third) == {"login": "replace", "web": "update"}
    assert (await shop.stack.apply(third)).update.succeeded

    assert login["metadata"]["name"] in diff_text(step_of(first, "web"))
    for plan in first, second, third:
        assert not holds_password("".join(map(diff_text, plan.steps)) + shop.stack.dump_plan(plan).decode())
    assert not holds_password(repr(files_in(backend, shop.folder)))


async def test_the_servers_complaint_about_a_secret_is_masked(shop):
    shop.stack.set_config("password", f"{PASSWORD}!", secret=True)
    write(shop, 'ConfigMap("a", metadata={"labels": {"a": pulumi.Config().require_secret("password")}})')

    assert 'Invalid value: "[secret]"' in await refusal(shop)


async def test_a_secret_that_kubectl_made_is_read_and_imported_without_its_values(shop, cluster, backend):
    applied = json.dumps({"stringData": {"password": PASSWORD}})
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": applied}
    body = {"metadata": {"name": "login", "annotations": annotations}, "stringData": {"password": PASSWORD}}
    cluster.create(shop.path("secrets"), body)
    write(shop, 'read = Secret.get("read", "login")\npulumi.export("read", [read.data, read.metadata])')
    await shop.up()

    plan = await shop.preview(
        kind=Kind.IMPORT, adopt=ImportSpec("kubernetes:core/v1:Secret", "login", "login")
    )
    assert (await shop.stack.apply(plan)).update.succeeded

    step = step_of(plan, "login")
    assert not holds_password(diff_text(step) + shop.stack.declaration(plan, step))
    assert not holds_password(repr(files_in(backend)))
    assert holds_password(shop.stack.export_state(show_secrets=True).decode())


async def test_the_plan_says_that_a_name_cant_be_kept_secret(shop):
    write(shop, 'ConfigMap("a", metadata={"name": Output.secret("hidden")})')

    assert "in the clear as its id" in step_of(await shop.preview(), "a").notes[0]


async def test_secret_config_that_is_read_as_plain_text_stays_secret(shop, cluster, planted):
    shop.stack.set_config("pw", password := planted.new(), secret=True)
    write(
        shop,
        """
        password = pulumi.Config().require("pw")
        ConfigMap("settings", metadata={"name": "settings"}, data={"url": f"db://{password}", "size": "large"})
        Deployment("web", spec=pods(env=[{"name": "PW", "value": password}]))
        pulumi.export("password", password)
        """,
    )

    assert "large" in shop.run("preview", "--diff", "--save-plan", "plan.json").stdout
    await shop.up()

    assert cluster.get(shop.path("configmaps", "settings"))["data"]["url"] == f"db://{password}"
    assert shop.json("stack", "output") == {"password": "[secret]"}
    assert not (await shop.preview(refresh=True)).has_work


async def test_secrets_that_are_common_words_break_no_update(shop):
    write(shop, 'ConfigMap("a", data={"a": "1"}, immutable=True)\nDeployment("web", spec=pods())')
    await shop.up()
    for key, word in enumerate(["1", "v1", "web", "true", "stackdeck", "Deployment", shop.namespace[:6]]):
        shop.stack.set_config(f"k{key}", word, secret=True)

    assert changes(await shop.preview()) == {}
    await shop.up()
    assert not (await shop.preview(refresh=True)).has_work
    shop.edit('"1"', '"2"')
    assert changes(await shop.preview()) == {"a": "replace"}
    await shop.up()
    await shop.up(kind=Kind.DESTROY)


async def test_a_kubeconfig_is_secret_as_text_and_not_as_a_path(shop, tmp_path, planted):
    path = tmp_path / "kubeconfig"
    [user] = yaml.safe_load(path.read_text())["users"]
    planted.add(user["user"].get("token") or user["user"]["client-key-data"])
    planted.allow(path)
    write(
        shop,
        f"""
        for name, kubeconfig in ("text", open("{path}").read()), ("path", "{path}"):
            provider = k8s.Provider(name, kubeconfig=kubeconfig)
            ConfigMap(name, opts=pulumi.ResourceOptions(provider=provider))
        """,
    )

    plan = await shop.preview()
    planted.saw("the plan", "".join(map(diff_text, plan.steps)) + shop.stack.dump_plan(plan).decode())
    await shop.up()

    stored = {
        each.urn.name: each.inputs.get("kubeconfig")
        for each in shop.stack.snapshot().records
        if each.urn.is_provider
    }
    assert stored == {"text": Secret("[secret]"), "path": str(path)}
    assert not (await shop.preview()).has_work
    await shop.up(kind=Kind.DESTROY)
