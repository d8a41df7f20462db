"""The commands on stacks that use a key service."""

import io
import sys

import pytest
import yaml

PART = "urn:pulumi:prod::shop::shop:index:Part::a"
PROGRAM = """
    class Part(pulumi.ComponentResource):
        def __init__(self, name, password):
            super().__init__("shop:index:Part", name)
            self.register_outputs({"password": password})

    password = pulumi.Config().require_secret("password")
    Part("a", password)
    pulumi.export("password", password)
    pulumi.export("host", "db")
"""


@pytest.fixture
def prod(cli, offline_shop, google_kms, monkeypatch):
    """A selected stack with a key service and a secret, and no passphrase in the environment."""
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    cli("stack", "init", "prod", "--secrets-provider", url := google_kms.new_url())
    cli("config", "set", "--secret", "password", "hunter-22")
    offline_shop.write(PROGRAM)
    return url


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_denied_key_is_one_line_and_nothing_is_written(prod, cli, google_kms, tmp_path):
    before, google_kms.denied = files(tmp_path), {prod}
    for command in (
        "up --yes",
        "config get password",
        "config set --secret other hunter-33",
        f"stack init other --secrets-provider {prod}",
        f"new kubernetes-python --dir new --secrets-provider {prod}",
    ):
        done = cli(*command.split(), status=1)
        error, hint = done.stderr.strip().split("\n", 1)
        assert error.startswith(f"error: {prod} can't")
        assert "Google credentials" in hint
        assert "passphrase" not in done.stderr + done.stdout
    assert "[secret]" in cli("config").stdout
    assert files(tmp_path) == before


def test_init_follows_the_file_and_never_replaces_its_key(cli, offline_shop, google_kms):
    file, url = offline_shop.folder / "Pulumi.prod.yaml", google_kms.new_url()
    file.write_text(f"secretsprovider: {url}\n")
    for other in "passphrase", google_kms.new_url():
        assert "names another" in cli("stack", "init", "prod", "--secrets-provider", other, status=1).stderr
    cli("stack", "init", "prod")
    written = yaml.safe_load(file.read_text())
    state = {"url": url, "encryptedkey": written["encryptedkey"]}
    assert cli("stack", "export").json["deployment"]["secrets_providers"] == {"type": "cloud", "state": state}

    cli("stack", "rm", "--yes", "--preserve-config")
    cli("stack", "init", "prod", "--secrets-provider", url)
    assert yaml.safe_load(file.read_text()) == written


def test_new_takes_a_key_service(cli, tmp_path, google_kms):
    (template := tmp_path / "template").mkdir()
    (template / "Pulumi.yaml").write_text("name: ${PROJECT}\nruntime: python\n")
    cli(
        "new",
        str(template),
        "--dir",
        str(tmp_path / "web"),
        "--secrets-provider",
        url := google_kms.new_url(),
    )
    assert yaml.safe_load((tmp_path / "web/Pulumi.dev.yaml").read_text())["secretsprovider"] == url


def test_the_sandbox_makes_no_key_and_changes_none(prod, cli, offline_shop, google_kms):
    (offline_shop.folder / "Pulumi.test.yaml").write_text(f"secretsprovider: {prod}\n")
    before, google_kms.requests = files(offline_shop.folder), []
    for command in (
        f"stack init other --secrets-provider {prod}",
        f"stack change-secrets-provider {prod} -s prod",
        "stack change-secrets-provider passphrase -s prod",
        "config set --secret password hunter-33 -s test",
    ):
        assert "--sandbox" in cli(*command.split(), "--sandbox", status=1).stderr
    cli("stack", "init", "prod", "--sandbox")
    assert "gcpkms" not in cli("stack", "export", "--sandbox").stdout
    assert cli("config", "get", "password", "--sandbox").stdout == "hunter-22\n"
    assert (files(offline_shop.folder), set(google_kms.requests)) == (before, {"decrypt"})


def test_stacks_with_different_keys_are_compared_referenced_and_moved_between(
    prod, cli, offline_shop, google_kms, aws_kms
):
    cli("up", "--all", "-s", "prod", "--yes")
    cli("stack", "init", "web", "--secrets-provider", aws_kms.new_url())
    cli("config", "set", "--secret", "password", "hunter-22")
    assert "not compared" not in cli("stack", "diff", "prod", "web").stdout

    offline_shop.write('pulumi.export("copy", pulumi.StackReference("prod").get_output("password"))')
    google_kms.denied = {prod}
    done = cli("preview", status=1)
    assert "secret output whose key is not available: password of prod" in done.stdout + done.stderr
    google_kms.denied = set()
    cli("up", "--yes", "--skip-preview")
    cli("state", "move", "--source", "prod", "--dest", "web", PART, "--yes")

    google_kms.keys.clear()
    assert cli("stack", "output", "copy", "--show-secrets").stdout == "hunter-22\n"
    resources = cli("stack", "export", "--show-secrets").json["deployment"]["resources"]
    assert "hunter-22" in str(next(each for each in resources if each["urn"].endswith("::a")))


def test_a_reference_to_a_stack_with_a_passphrase_doesnt_ask_for_it(prod, cli, offline_shop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PULUMI_CONFIG_PASSPHRASE", "correct horse")
        cli("config", "set", "--secret", "password", "hunter-33", "-s", "dev")
        cli("up", "--yes", "--skip-preview", "-s", "dev")
    offline_shop.write('pulumi.export("host", pulumi.StackReference("dev").get_output("host"))')
    done = cli("preview")
    assert "that stack's key is not available" in done.stdout + done.stderr


def test_a_new_passphrase_is_the_environments_or_else_the_first_line_of_stdin(prod, cli, monkeypatch):
    def change(stdin, status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return cli("stack", "change-secrets-provider", "passphrase", status=status).stderr

    assert "a new passphrase is needed" in change(b"", status=1)
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "first")
    assert "Commit Pulumi.prod.yaml" in change(b"")
    assert "a new passphrase is needed" in change(b"\n", status=1)
    change(b"second\n")
    cli("config", "get", "password", status=1)
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "second")
    assert cli("config", "get", "password").stdout == "hunter-22\n"


def test_a_terminal_asks_for_a_guarded_name_and_twice_for_the_new_passphrase(
    prod, cli, terminal, monkeypatch
):
    cli("config", "set", "stackdeck:guarded", "true")
    running = terminal("stack", "change-secrets-provider", "passphrase")
    running.answer('Type "prod" to confirm:', "prod")
    running.answer("New passphrase for this stack's secrets:", "typed")
    running.answer("Repeat the passphrase:", "typed")
    assert running.status() == 0
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "typed")
    assert cli("config", "get", "password").stdout == "hunter-22\n"


def test_a_file_with_the_secrets_of_pulumi_cloud_gets_no_key_of_its_own(cli, offline_shop):
    (file := offline_shop.folder / "Pulumi.prod.yaml").write_text(
        text := "config:\n  shop:token:\n    secure: AAAA\n"
    )

    for command in (
        "config set --secret other value --sandbox -s prod",
        "stack init prod --secrets-provider hashivault://key",
    ):
        assert "has secrets that another key encrypted" in cli(*command.split(), status=1).stderr
        assert file.read_text() == text


def test_logout_shows_no_password(cli, monkeypatch):
    monkeypatch.setenv("PULUMI_BACKEND_URL", "postgres://ana:hunter22@127.0.0.1:1/state")

    assert "The backend is now postgres://ana@127.0.0.1:1/state." in cli("logout").stderr


def test_a_move_gives_a_state_no_other_passphrase_than_its_configs(cli, offline_shop, monkeypatch):
    offline_shop.write(
        'pulumi.ComponentResource("shop:index:Part", "a", {"key": pulumi.Output.secret("hunter-moved")})'
    )
    cli("up", "--yes")
    cli("stack", "init", "prod")
    with monkeypatch.context() as patch:
        patch.setenv("PULUMI_CONFIG_PASSPHRASE", "another")
        cli("config", "set", "--secret", "token", "hunter-prod", "-s", "prod")
    move = (
        "state",
        "move",
        "--source",
        "dev",
        "--dest",
        "prod",
        "--yes",
        "urn:pulumi:dev::shop::shop:index:Part::a",
    )

    assert "STACKDECK_DEST_PASSPHRASE" in cli(*move, status=1).stderr

    monkeypatch.setenv("STACKDECK_DEST_PASSPHRASE", "another")
    cli(*move)
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "another")
    assert "hunter-moved" in cli("stack", "export", "--show-secrets", "-s", "prod").stdout
