"""Copying config from one stack to another, and comparing it, on real files."""

import pytest

from engine.api.project import OpenProject
from engine.model.comparison import Verdict
from engine.model.errors import PassphraseError, StackdeckError
from engine.model.values import Secret
from engine.project.config import load_settings
from engine.secrets.passphrase import Keyring
from tests.support.projects import PASSPHRASE


class Stacks:
    def __init__(self, folder) -> None:
        self.folder = folder
        self.source, self.target = folder / "Pulumi.dev.yaml", folder / "Pulumi.prod.yaml"

    def set_secret(self, stack, key, value) -> None:
        OpenProject(self.folder).open(stack).set_config(key, value, secret=True, path=True)

    def compare(self):
        return OpenProject(self.folder).compare_stacks("dev", "prod")

    def copy_all(self) -> None:
        OpenProject(self.folder).copy_config("dev", "prod", [each.path for each in self.compare().config])

    def target_value(self, key):
        return load_settings(OpenProject(self.folder).project, "prod").get(key, Keyring([PASSPHRASE]))


@pytest.fixture
def stacks(offline_shop):
    OpenProject(offline_shop.folder).ensure_stack("prod")
    return Stacks(offline_shop.folder)


def test_a_copy_keeps_the_comments_the_order_and_the_values_that_were_not_chosen(stacks):
    stacks.source.write_text("config:\n  shop:tags: {cart: new, users: new}\n  shop:version: 1.10\n")
    stacks.target.write_text(
        "# Production\nconfig:\n  shop:zone: b\n  shop:old: x\n  shop:tags:\n    users: old\n    cart: old  # Monday\n"
    )

    OpenProject(stacks.folder).copy_config(
        "dev", "prod", [("shop:tags", "cart"), ("shop:version",), ("shop:old",)]
    )

    assert stacks.target.read_text() == (
        "# Production\nconfig:\n  shop:zone: b\n  shop:tags:\n    users: old\n    cart: new  # Monday\n"
        "  shop:version: 1.10\n"
    )


def test_after_a_copy_of_everything_the_config_no_longer_differs(stacks):
    stacks.source.write_text(
        "config:\n  shop:a: {b: [1, {c: true}], d: {}}\n  shop:e: x\n  aws:region: north\n"
    )
    stacks.target.write_text("config:\n  shop:a: {b: [2], f: {g: 1}}\n  shop:e: {h: 1}\n  shop:i: [1]\n")
    assert stacks.compare().count == 6

    stacks.copy_all()

    assert stacks.compare().config == ()


def test_a_change_to_part_of_an_inherited_map_keeps_its_other_parts(stacks):
    with (stacks.folder / "Pulumi.yaml").open("a") as file:
        file.write("config:\n  limits:\n    value: {rps: 1, burst: 2}\n")
    stacks.source.write_text("config:\n  shop:limits: {rps: 9, burst: 2}\n")

    stacks.copy_all()

    assert stacks.target_value("limits") == {"rps": 9, "burst": 2}


def test_secrets_are_encrypted_with_the_key_of_the_target(stacks, planted):
    token, nested = planted.new(), planted.new()
    stacks.set_secret("dev", "token", token)
    stacks.set_secret("dev", "users[0].password", nested)

    stacks.copy_all()

    project = OpenProject(stacks.folder).project
    assert load_settings(project, "dev").secrets_provider != load_settings(project, "prod").secrets_provider
    assert stacks.target_value("token") == Secret(token)
    assert stacks.target_value("users") == [{"password": Secret(nested)}]
    assert [each.verdict for each in stacks.compare().config] == [Verdict.SAME] * 2


def test_a_plain_value_is_encrypted_where_it_replaces_a_secret_or_is_a_credential(stacks):
    stacks.source.write_text("config:\n  shop:key: for-tests\n  aws:secretKey: abcdefgh\n  shop:size: big\n")
    stacks.set_secret("prod", "key", "real-key-1")

    stacks.copy_all()

    values = [stacks.target_value(key) for key in ("key", "aws:secretKey", "size")]
    assert values == [Secret("for-tests"), Secret("abcdefgh"), "big"]


def test_a_secret_of_one_stack_is_masked_where_the_other_has_it_in_the_clear(stacks):
    stacks.set_secret("dev", "password", "swordfish")
    stacks.target.write_text("config:\n  shop:url: db://admin:swordfish@host\n")

    comparison = stacks.compare()

    assert comparison.count == 2
    assert "swordfish" not in repr(comparison)


def test_without_the_passphrase_nothing_is_copied(stacks, monkeypatch):
    stacks.source.write_text("config:\n  shop:size: big\n")
    stacks.set_secret("dev", "token", "token-of-dev")
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")

    with pytest.raises(PassphraseError):
        stacks.copy_all()

    assert not stacks.target.exists()


def test_a_value_that_neither_stack_has_stops_the_whole_copy(stacks):
    stacks.source.write_text("config:\n  shop:size: big\n")

    with pytest.raises(StackdeckError, match=r"neither Pulumi\.dev\.yaml nor Pulumi\.prod\.yaml has"):
        OpenProject(stacks.folder).copy_config("dev", "prod", [("shop:size",), ("shop:gone",)])

    assert not stacks.target.exists()
