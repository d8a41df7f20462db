import textwrap

import pytest

from engine.model.errors import StackdeckError
from engine.model.values import Secret
from engine.providers.hosts.bolt.project import BoltProject

INVENTORY = """
vars: {tier: root, only_root: 1}
facts: {os: {family: Debian, release: 11}}
config: {ssh: {user: root, port: 1, tmpdir: /root}}
groups:
  - name: production
    vars: {tier: outer, nested: {a: 1}}
    features: [a]
    config: {ssh: {user: outer, port: 2}}
    groups:
      - name: web
        vars: {nested: {b: 2}}
        facts: {os: {release: 12}}
        config: {ssh: {user: inner}}
        targets:
          - web1.example.com
          - {name: web2, uri: "ssh://admin:hunter2@192.0.2.2:2222", alias: second, vars: {tier: own}}
  - name: later
    features: [b]
    vars: {tier: later, only_later: 1}
    config: {ssh: {user: later}}
    targets: [web1.example.com, second, localhost]
"""


@pytest.fixture
def project(tmp_path):
    def find(text=INVENTORY, **details):
        (tmp_path / "inventory.yaml").write_text(textwrap.dedent(text))
        return BoltProject.find(tmp_path, **details)

    return find


def test_inner_and_earlier_groups_win_whichever_group_is_asked_for(project):
    first, second, local = project(defaults={"ssh": {"user": "flag", "run-as": "flag"}}).targets("later")
    assert first.options == {
        "host": "web1.example.com",
        "user": "inner",
        "port": 2,
        "tmpdir": "/root",
        "run-as": "flag",
    }
    assert first.vars == {"tier": "outer", "nested": {"b": 2}, "only_root": 1, "only_later": 1}
    assert (first.facts, first.features) == ({"os": {"family": "Debian", "release": 12}}, {"a", "b"})
    assert (second.name, second.vars["tier"], local.transport) == ("web2", "own", "local")
    assert {"user": "admin", "port": 2222, "password": Secret("hunter2")}.items() <= second.options.items()
    assert "hunter2" not in repr(second)


@pytest.mark.parametrize(
    ("expression", "names"),
    [
        ("all", ["web1.example.com", "web2", "localhost"]),
        ("second, web", ["web2", "web1.example.com"]),
        ("WEB?.*", ["web1.example.com"]),
        ("{second,local}*", ["localhost", "web2"]),
        ("me:hunter2@[2001:db8::7]:22", ["me@[2001:db8::7]:22"]),
    ],
)
def test_what_an_expression_stands_for(project, expression, names):
    assert [each.name for each in project().targets(expression)] == names


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("targets: [a]\ngroup: []", 2, "unknown key `group`"),
        ("groups:\n- {name: a}\n- {name: a}", 3, "two groups named a"),
        ("targets: [a]\ngroups:\n- {name: a}", 3, "both a group and a target"),
        ("targets:\n- {vars: {}}", 2, "needs a uri or a name"),
        ("targets:\n- {name: a}", 2, "a has no address"),
        ("targets: [a]\nconfig:\n  ssh:\n    port: many", 4, "option port"),
        ("targets: [a]\nconfig:\n  ssh:\n    tty: true", 4, "option tty is not supported"),
        ("targets:\n- winrm://a", 2, "transport winrm is not supported"),
        ("targets:\n- _plugin: terraform", 2, "plugin terraform"),
        ("targets: [a]\ntargets: [b]", 2, "set twice"),
        ("targets: [a\nvars: {}", 1, "not valid YAML"),
    ],
)
def test_a_mistake_is_named_at_its_line(project, text, line, words):
    with pytest.raises(StackdeckError, match=words) as raised:
        project(text).targets("all")
    assert str(raised.value.diagnostic.location) == f"inventory.yaml:{line}"


@pytest.mark.parametrize("text", ["", "\n# To do.\n", "---\n", "groups: []", "groups:\ntargets:\n"])
@pytest.mark.parametrize("name", ["web", "all"])
def test_an_empty_inventory_turns_no_group_into_a_host(project, text, name):
    with pytest.raises(StackdeckError, match=f'no group or target "{name}": inventory.yaml is empty'):
        project(text).targets(name)


def test_an_address_or_an_ssh_alias_needs_no_inventory(project, home):
    (home / ".ssh").mkdir()
    (home / ".ssh/config").write_text("Host gate\n Port 2222\nHost *\n HostName %h.example.com\n")
    names = ["gate", "localhost", "a.example.com", "me@web", "web:22", "ssh://web"]

    assert [each.name for each in project("").targets(names, is_declared=True)] == names
    with pytest.raises(StackdeckError, match="is empty"):
        project("").targets("web")


def test_a_programs_group_that_is_missing_is_an_error_and_a_commands_is_a_host(project, tmp_path):
    assert [each.option("host") for each in project().targets("prodution")] == ["prodution"]
    with pytest.raises(StackdeckError, match=r"inventory\.yaml doesn't have it") as raised:
        project().targets("prodution", is_declared=True)
    assert "production" in raised.value.diagnostic.hint

    (tmp_path / "inventory.yaml").unlink()
    with pytest.raises(StackdeckError, match=r"there is no inventory\.yaml"):
        BoltProject.find(tmp_path).targets("web", is_declared=True)
    (tmp_path / "inventory.yml").write_text(INVENTORY)
    with pytest.raises(StackdeckError, match=r"inventory\.yml is not read"):
        BoltProject.find(tmp_path).targets("web")


def test_bolts_options_that_change_nothing_here_are_accepted(project):
    options = "{tty: false, login-shell: bash, disconnect-timeout: 5, extensions: [.rb], native-ssh: false}"
    [target] = project(f"targets: [a]\nconfig: {{ssh: {options}}}").targets("all")
    assert target.options == {"host": "a"}
