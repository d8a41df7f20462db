"""The small providers, through the whole life of their resources."""

import json

import pytest

from engine.model.plan import ImportSpec, Kind
from engine.model.values import UNKNOWN, Secret
from tests.e2e.kubernetes.helpers import diff_text, files_in, refusal, step_of
from tests.e2e.terraform.helpers import configure, write
from tests.support.projects import changes

PETS = """
pet = tf("random_pet", "pet", length=2, keepers={"epoch": 1})
tf("local_file", "note", filename="note.txt", content=pet.id)
pulumi.export("pet", pet.id)
"""


async def test_create_replace_drift_and_delete(shop):
    write(shop, PETS)
    note = shop.folder / "note.txt"
    plan = await shop.preview()
    assert (changes(plan), note.exists()) == ({"pet": "create", "note": "create"}, False)
    assert step_of(plan, "note").new.inputs["content"] is UNKNOWN
    assert [each.message for each in plan.diagnostics] == [
        "with resources of a Terraform provider, this stack can no longer go back to Pulumi"
    ]
    report = await shop.stack.apply(plan)
    assert note.read_text() == report.outputs["pet"]
    plan = await shop.preview(refresh=True)
    assert (plan.has_work, plan.diagnostics) == (False, ())

    shop.edit('"epoch": 1', '"epoch": 2')
    plan = await shop.preview()
    pet, file = step_of(plan, "pet"), step_of(plan, "note")
    assert (pet.op, pet.reasons, pet.delete_first, file.op) == ("replace", ("keepers",), True, "replace")
    assert "1 → 2  forces a replacement" in diff_text(pet)
    assert (await shop.stack.apply(plan)).outputs["pet"] == note.read_text() != report.outputs["pet"]

    note.unlink()
    assert changes(await shop.preview(refresh=True)) == {"note": "create"}
    await shop.up(refresh=True)
    shop.run("destroy", "--yes")
    assert not note.exists()


async def test_blocks_sets_data_sources_and_sensitive_attributes(shop, backend):
    write(
        shop,
        """
        key = tf("tls_private_key", "key", outputs="private_key_pem", algorithm="ECDSA", ecdsa_curve="P256")
        cert = tf(
            "tls_self_signed_cert",
            "cert",
            outputs="cert_pem",
            private_key_pem=key.private_key_pem,
            subject={"common_name": "shop.test"},
            allowed_uses=["server_auth"],
            validity_period_hours="48",
        )
        tf("local_sensitive_file", "plain", filename="plain.txt", content="crown-jewels")
        pulumi.export("key", key.private_key_pem)
        found = cert.cert_pem.apply(lambda pem: data("tls_certificate", content=pem))
        pulumi.export("read", found["certificates"][0]["subject"])
        """,
    )

    report = await shop.up()

    assert report.outputs["read"] == "CN=shop.test"
    assert isinstance(report.outputs["key"], Secret)
    stored = b"".join(data for _, data in files_in(backend).values())
    assert report.outputs["key"].value.splitlines()[1].encode() not in stored
    assert b"crown-jewels" not in stored
    assert not (await shop.preview()).has_changes

    shop.edit("shop.test", "other.test")
    assert step_of(await shop.preview(), "cert").reasons == ("subject[0].common_name",)


async def test_import_works_out_the_inputs(shop):
    write(shop, 'tf("random_integer", "n", Options(import_="5,1,9"), min=1, max=9)')
    assert changes(await shop.preview()) == {"n": "import"}
    await shop.up()

    plan = await shop.preview(
        kind=Kind.IMPORT, adopt=ImportSpec("terraform:random:random_string", "word", "abcd")
    )
    await shop.stack.apply(plan)
    with (shop.folder / "__main__.py").open("a") as file:
        file.write("\n" + shop.stack.declaration(plan, step_of(plan, "word")))

    assert step_of(plan, "word").new.inputs["length"] == 4
    assert not (await shop.preview()).has_work


async def test_a_state_of_an_earlier_version_is_upgraded_and_a_later_one_refused(shop, backend):
    write(shop, 'pulumi.export("word", tf("random_string", "word", outputs="numeric", length=6).id)')
    word = (await shop.up()).outputs["word"]
    file = backend / ".pulumi/stacks/shop/dev.json"
    document = json.loads(file.read_text())
    [outputs] = (
        each["outputs"] for each in document["checkpoint"]["latest"]["resources"] if each.get("id") == word
    )

    # Version 1 had no `numeric`.
    outputs["__terraform"]["version"] = 1
    del outputs["numeric"]
    file.write_text(json.dumps(document))
    assert not (await shop.preview()).has_changes
    await shop.up(kind=Kind.REFRESH)
    assert next(each for each in shop.stack.snapshot().records if each.id == word).outputs["numeric"] is True

    outputs["__terraform"]["version"] = 99
    file.write_text(json.dumps(document))
    assert "written by a newer version of the provider hashicorp/random" in await refusal(shop)


async def test_an_explicit_provider_and_one_whose_config_is_unknown(shop):
    write(
        shop,
        """
        proxy = {"url": pulumi.Output.format("http://127.0.0.1:{}", tf("random_integer", "port", min=1, max=1).id)}
        late = pulumi.ProviderResource("terraform", "late", {"source": "hashicorp/tls", "config": {"proxy": proxy}})
        tf("tls_private_key", "key", Options(provider=late), algorithm="ED25519")
        """,
    )
    plan = await shop.preview()
    assert step_of(plan, "key").notes == ("not planned by its provider, whose settings are not known yet",)

    assert (await shop.stack.apply(plan)).update.succeeded
    plan = await shop.preview()
    assert not plan.has_changes
    assert step_of(plan, "late").new.inputs["version"] == "4.3.0"

    shop.edit('"tls_private_key"', '"random_pet"')
    assert 'it needs a provider for "random", but has been given one for "tls"' in await refusal(shop)


MISTAKES = {
    'tf("random_pet", "x", lenght=2)': '"x" (helpers.py:7): unknown attribute lenght\nDid you mean "length"?',
    'tf("random_pets", "x")': 'has no resource type random_pets\nDid you mean "random_pet"?',
    'tf("random_string", "x")': "length is required",
    'tf("random_string", "x", length="many")': "length must be a number",
    'tf("random_string", "x", length=0)': "length: Invalid Attribute Value",
    'tf("random_string", "x", length=1, result="a")': "result is set by the provider",
    'tf("random_pet", "x", keepers=["a"])': "keepers must be a map",
    'tf("tls_cert_request", "x", private_key_pem="", subject={"cn": "a"})': "unknown attribute subject[0].cn",
    'data("local_file", filename="absent")': "absent: no such file",
    'tf("nothing_here", "x")': "can't download the provider hashicorp/nothing",
}


async def test_a_mistake_is_named(shop, subtests):
    for program, expected in MISTAKES.items():
        with subtests.test(program):
            write(shop, program)
            assert expected in await refusal(shop)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"region": "x"}, 'has no setting "region"'),
        ({"config": {"proxi": {}}}, 'unknown attribute proxi\nDid you mean "proxy"?'),
        ({"config": {"proxy": {"url": "ftp://x"}}}, "the provider tls can't be configured: proxy[0].url"),
        ({"version": "about 4"}, "is not a version constraint"),
        ({"source": "../tls"}, "is not a provider's source"),
    ],
)
async def test_a_mistake_in_the_settings_is_reported_once(shop, settings, expected):
    configure(shop, tls=settings)
    write(shop, 'for name in "ab": tf("tls_private_key", name, algorithm="ED25519")')

    assert expected in await refusal(shop)


async def test_two_objects_that_happen_to_have_one_id_are_deleted_each(shop):
    write(shop, 'for name in "ab": tf("local_file", name, filename=name, content="the same")')
    await shop.up()

    shop.edit('"ab"', '"a"')
    await shop.up()

    assert [(shop.folder / name).exists() for name in "ab"] == [True, False]


async def test_two_random_values_may_be_equal(shop):
    write(shop, 'for name in "ab": tf("random_integer", name, min=7, max=7)')

    await shop.up()

    assert [each.id for each in shop.stack.snapshot(reveal=True).records if each.is_physical] == ["7", "7"]
