"""The flags and commands that scripts written for Pulumi use."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import yaml

from engine.api.project import OpenProject
from engine.model.errors import StackdeckError
from engine.protocol.client import require_loopback

EXPORTS_CONFIG = 'pulumi.export("size", pulumi.Config().get("size"))'


def stored(shop, name="Pulumi.dev.yaml"):
    return yaml.safe_load((shop.folder / name).read_text())["config"]


def kinds(log: str) -> list[str]:
    return [list(json.loads(line))[-1] for line in log.splitlines()]


def test_set_all_and_rm_all_change_several_values(offline_shop, cli, planted):
    secret = planted.new()
    pairs = "db.hosts[0]=a=b", "db.port=5432", '["x=y"]=z'
    cli(
        "config",
        "set-all",
        "--path",
        "--secret",
        f"db.key={secret}",
        *(f"--plaintext={each}" for each in pairs),
    )

    shown = cli("config", "--json", "--show-secrets").json
    assert shown["shop:db"]["objectValue"] == {"hosts": ["a=b"], "port": 5432, "key": secret}
    assert shown["shop:x=y"]["value"] == "z"

    cli("config", "rm-all", "--path", "db.key", "db.hosts", '["x=y"]', "absent")
    assert stored(offline_shop) == {"shop:db": {"port": 5432}}


def test_set_all_takes_what_config_prints(cli, planted):
    values = {
        "shop:db": {"value": '{"port":1}', "secret": False, "objectValue": {"port": 1}},
        "shop:token": {"value": planted.new(), "secret": True},
    }
    cli("config", "set-all", "--json", json.dumps(values))

    assert cli("config", "--json", "--show-secrets").json == values


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--plaintext a=1 --secret SECRET", 2),
        ("--plaintext a=1 --secret b=one SECRET", 2),
        ("--plaintext a=1 --plaintext stackdeck:guarded=maybe", 1),
        ("--plaintext a=1 --secret stackdeck:guarded=false", 1),
        ("--plaintext a=1 --plaintext token=SECRET", 1),
        ("--path --plaintext a=1 --plaintext b[3]=1", 1),
        ('--json {"a":"SECRET"}', 2),
        ("--json SECRET", 2),
    ],
)
def test_one_bad_value_of_set_all_writes_none(offline_shop, cli, planted, flags, status):
    project = "name: shop\nruntime: python\nconfig:\n  token: {type: string, secret: true}\n"
    (offline_shop.folder / "Pulumi.yaml").write_text(project)
    flags = flags.replace("SECRET", planted.new())

    cli("config", "set-all", *flags.split(), status=status)

    assert not (offline_shop.folder / "Pulumi.dev.yaml").exists()


def test_type_chooses_how_a_value_is_stored(offline_shop, cli):
    for type_, value in ("string", "7"), ("int", "7"), ("bool", "true"), ("float", "1.5"):
        cli("config", "set", "--path", "--type", type_, f"a.{type_}", value)
    for flags in "int 1.5", "int true", "bool 1", "float nan", "int --secret 7":
        cli("config", "set", "b", "--type", *flags.split(), status=2)

    assert stored(offline_shop) == {"shop:a": {"string": "7", "int": 7, "bool": True, "float": 1.5}}


def test_config_is_saved_before_the_operation_under_the_checks_of_set(offline_shop, cli, planted):
    offline_shop.write(EXPORTS_CONFIG)
    cli("up", "-c", "size=xl", status=1)
    assert offline_shop.stack.config() == {}

    cli("up", "--yes", "-c", "size=s", "--config-path", "-c", "a.b=1", "-c", f"aws:secretKey={planted.new()}")

    assert offline_shop.stack.snapshot().outputs == {"size": "s"}
    assert stored(offline_shop)["shop:a"] == {"b": 1}
    assert "holds a secret" in cli("preview", "-c", "aws:secretKey=x", status=1).stderr


def test_a_config_file_replaces_the_stacks_own_but_not_its_guard(offline_shop, cli):
    offline_shop.write(EXPORTS_CONFIG)
    cli("config", "set-all", "--plaintext", "size=s", "--plaintext", "stackdeck:guarded=true")
    assert "no config file" in cli("up", "--yes", "--config-file", "other.yaml", status=1).stderr

    cli("config", "set", "--config-file", "other.yaml", "size", "l")
    cli("up", "--yes", "--config-file", "other.yaml")

    assert offline_shop.stack.snapshot().outputs == {"size": "l"}
    assert stored(offline_shop)["shop:size"] == "s"
    project = OpenProject(offline_shop.folder)
    project.use_config_file(offline_shop.folder / "other.yaml")
    assert project.open("dev").is_guarded()


def test_json_on_an_update_prints_only_events_and_the_log_has_the_same(offline_shop, cli, planted):
    offline_shop.stack.set_config("token", planted.new(), secret=True)
    offline_shop.write('print(pulumi.Config().require("token"))')

    done = cli("up", "--yes", "--json", "--event-log", "log", "--exec-agent", "robot")

    assert done.stdout == (offline_shop.folder / "log").read_text()
    assert sorted(kinds(done.stdout)[1:-2]) == ["diagnosticEvent", "resOutputsEvent", "resourcePreEvent"]
    assert kinds(done.stdout)[-2:] == ["summaryEvent", "cancelEvent"]
    assert "Update 1" in done.stderr
    assert offline_shop.stack.history()[0].environment["exec.agent"] == "robot"
    assert cli("destroy", "--preview-only", "--json").json["changeSummary"] == {"delete": 1}


def test_the_events_end_even_if_the_stack_cant_be_opened(offline_shop, cli):
    cli("preview", "-s", "nope", "--event-log", "log", status=1)

    assert kinds((offline_shop.folder / "log").read_text()) == ["diagnosticEvent", "cancelEvent"]


def test_suppress_outputs_hides_their_values(offline_shop, cli):
    offline_shop.write('pulumi.export("address", "some-" + "place")')

    for command in "preview --markdown", "up --yes --diff", "destroy --preview-only --json":
        done = cli(*command.split(), "--suppress-outputs")
        assert "some-place" not in done.stdout + done.stderr
        assert "address" in done.stdout
    assert offline_shop.stack.snapshot().outputs == {"address": "some-place"}


def test_skip_preview_doesnt_override_a_flag_that_forbids_changes(offline_shop, cli):
    assert "no changes were expected" in cli("up", "-y", "-f", "--expect-no-changes", status=1).stderr
    cli("destroy", "-y", "-f", "--preview-only")

    assert offline_shop.stack.history() == []


def test_destroy_removes_the_stack_only_after_a_whole_destroy(offline_shop, cli):
    cli("up", "--yes", "--skip-preview")
    cli("destroy", "--yes", "--remove", "--target", "**", status=2)
    cli("destroy", "--remove", "--preview-only")
    assert len(cli("stack", "ls", "--json").json) == 1

    cli("destroy", "--yes", "--remove", "--continue-on-error", "--run-program=false")
    assert cli("stack", "ls", "--json").json == []


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("up --yes --policy-pack x", "--policy-pack is not supported"),
        ("destroy --yes --exclude-protected", "--exclude-protected is not supported"),
        ("refresh --yes --run-program=true", "--run-program is not supported"),
        ("up --yes --all --config a=b", "--config works on one stack"),
        ("preview --ref HEAD --config a=b", "--config"),
    ],
)
def test_a_flag_that_would_change_the_result_is_refused_by_name(offline_shop, cli, command, message):
    assert message in cli(*command.split(), status=2).stderr
    assert (offline_shop.stack.history(), offline_shop.stack.config()) == ([], {})


@pytest.mark.parametrize("flag", ["--client=", "--event-log=tcp://"])
def test_a_client_that_doesnt_answer_stops_an_update_before_it_writes(offline_shop, cli, flag):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = cli("up", "--yes", "--skip-preview", flag + address, status=1)

    assert (address in done.stderr, done.stderr.strip().count("\n")) == (True, 0)
    assert offline_shop.stack.history() == []


def test_an_inline_program_that_reports_success_without_finishing_deletes_nothing(offline_shop, cli):
    cli("up", "--yes", "--skip-preview")
    answers = dict.fromkeys(["GetPluginInfo", "Run"], grpc.unary_unary_rpc_method_handler(lambda *_: b""))
    service = grpc.method_handlers_generic_handler("pulumirpc.LanguageRuntime", answers)
    server = grpc.server(ThreadPoolExecutor(1), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        done = cli("up", "--yes", "--skip-preview", f"--client=127.0.0.1:{port}", status=1)
    finally:
        server.stop(None).wait()

    assert "ended before it finished" in done.stderr
    assert len(offline_shop.stack.snapshot().records) == 1


def test_a_clients_address_must_be_of_this_machine():
    with pytest.raises(StackdeckError, match="only a port of this machine"):
        require_loopback("127.0.0.1.invalid:80", "--client")


def test_history_has_pages_and_shows_secrets_only_when_asked(offline_shop, cli, planted):
    offline_shop.stack.set_config("token", secret := planted.new(), secret=True)
    for _ in range(3):
        cli("refresh", "--yes", "--skip-preview")
    (offline_shop.folder / "Pulumi.dev.yaml").unlink()

    def page(*flags):
        return cli("stack", "history", "--json", "--page-size", "2", *flags).json

    assert [[each["version"] for each in page("--page", number)] for number in "123"] == [[3, 2], [1], []]
    assert page()[0]["config"] == {"shop:token": {"secret": True}}
    assert page("--show-secrets")[0]["config"] == {"shop:token": {"value": secret, "secret": True}}


def test_tags_are_kept_in_pulumis_file(cli, backend):
    cli("stack", "tag", "set", "team", "web")
    cli("stack", "tag", "set", "vcs:kind", "git")
    cli("stack", "tag", "rm", "vcs:kind")
    assert "can't be a tag's name" in cli("stack", "tag", "set", "a b", "c", status=1).stderr
    assert "at most 256" in cli("stack", "tag", "set", "a", "c" * 257, status=1).stderr

    assert cli("stack", "tag", "get", "team").stdout == "web\n"
    assert cli("stack", "tag", "ls", "--json").json == {"team": "web"}
    assert 'no tag "vcs:kind"' in cli("stack", "tag", "get", "vcs:kind", status=1).stderr
    file = backend / ".pulumi/stacks/shop/dev.pulumi-tags"
    assert json.loads(file.read_text()) == {"version": 1, "tags": {"team": "web"}}


def test_install_runs_the_package_manager(offline_shop, cli, tmp_path, monkeypatch):
    assert "nothing to install" in cli("install").stderr
    (offline_shop.folder / "Pulumi.yaml").write_text(
        "name: shop\nruntime: {name: python, options: {toolchain: uv}}\n"
    )
    (tmp_path / "uv").write_text('#!/bin/sh\necho "uv was given $*"\n')
    (tmp_path / "uv").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    assert "uv was given sync" in cli("install").stderr


def test_the_json_of_a_plan_masks_a_credential_that_the_config_has_in_the_clear(cli, offline_shop):
    (offline_shop.folder / "Pulumi.dev.yaml").write_text("config:\n  aws:secretKey: hunter-clear\n")

    for command in ["preview"], ["destroy", "--preview-only"]:
        assert cli(*command, "--json").json["config"] == {"aws:secretKey": "[secret]"}


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ('"fixed"', ["delete-replaced", "create-replacement", "replace"]),
        ("None", ["create-replacement", "replace", "delete-replaced"]),
    ],
)
def test_a_replacement_is_pulumis_three_events_in_the_order_of_its_writes(shop, cli, name, ops):
    shop.write(
        f'k8s.core.v1.ConfigMap("one", metadata={{"name": {name}}}, immutable=True, data={{"n": "1"}})'
    )
    cli("up", "--yes")
    shop.edit('"1"', '"2"')

    for command in ["preview"], ["up", "--yes"]:
        cli(*command, "--event-log", str(log := shop.folder.with_name(command[0])))
        events = [list(json.loads(line).items())[-1] for line in log.read_text().splitlines()]
        steps = [(kind, body["metadata"]) for kind, body in events if "metadata" in body]
        found = [(kind, step["op"]) for kind, step in steps if step["urn"].endswith("::one")]
        assert found == [(kind, op) for op in ops for kind in ("resourcePreEvent", "resOutputsEvent")]
