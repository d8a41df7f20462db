"""Catalogs on a real host. Its package managers, systemctl and account programs are stand-ins."""

import os

import pytest

from engine.model.errors import StackdeckError
from engine.model.values import Secret
from engine.providers.base.call_context import CallContext, using_context
from engine.providers.hosts.apply.actions import ApplyCatalog, GatherFacts
from engine.providers.hosts.bolt.project import BoltProject
from engine.providers.hosts.bolt.runner import BoltRunner
from engine.providers.hosts.catalog import Edge
from engine.providers.hosts.target import make_target
from engine.providers.hosts.transport.pool import Connections
from tests.e2e.hosts.test_resources import MANAGERS, SYSTEMCTL
from tests.support.catalogs import catalog
from tests.support.sshd import USER
from tui.cli.host_output import HostOutput

SHELL = {"provider": "shell"}
ACCOUNTS = {
    "getent": 'cd; touch "$1"; [ "$2" ] || exec cat "$1"; grep "^$2:" "$1" || exit 2',
    "groupadd": 'for name; do :; done; echo "$name:x:900:" >> "$HOME/group"',
    "useradd": 'for name; do :; done; echo "$name:x:901:900::/srv:/bin/sh" >> "$HOME/passwd"',
    "chpasswd": 'cat > "$HOME/shadow"',
    **dict.fromkeys(("usermod", "userdel", "groupmod", "groupdel"), ""),
}


class Host:
    def __init__(self, server, folder) -> None:
        self.server, self.home, self.folder = server, server.home, folder
        self.connections = Connections(folder)

    async def run(self, action):
        output = HostOutput(is_plan=True, as_json=False, is_streaming=True, is_verbose=False)
        target = make_target("one", "", {"ssh": self.server.options})
        return (await BoltRunner(self.connections, output, 1).run(action, [target])).results[0].value

    async def apply(self, *resources, edges=(), noop=False):
        modules = BoltProject.find(self.folder).modules
        return await self.run(ApplyCatalog({"one": catalog(*resources, edges=edges)}, modules, noop=noop))

    async def converge(self, *resources, edges=()):
        """Apply twice, and return the first result. The second run must change nothing."""
        first, second = [await self.apply(*resources, edges=edges) for _ in range(2)]
        assert "_error" not in first, first["_error"]
        assert having(second, "out_of_sync") == []
        return first

    def calls(self, *programs):
        return [each for each in self.server.calls() if each.startswith(programs)]


def having(value, flag):
    return [each["title"] for each in value["report"]["resource_statuses"].values() if each[flag]]


@pytest.fixture(autouse=True)
def _context():
    with using_context(CallContext()):
        yield


@pytest.fixture
async def host(servers, tmp_path):
    yield (made := Host(servers(), tmp_path))
    made.connections.close()


async def test_files_are_previewed_made_and_then_left_alone(host, capsys):
    (source := host.folder / "modules/app/files/tree/sub").mkdir(parents=True)
    (source / "data").write_bytes(b"\0\xff")
    (conf := host.home / "conf").write_text("kept\nold\n")
    (host.home / "was-link").symlink_to(conf)
    (host.home / "gone/inside").mkdir(parents=True)
    app = host.home / "-a $(touch owned)"
    resources = [
        ("file", app / "lines", {"ensure": "present", "owner": USER}),
        ("file", app, {"ensure": "directory", "mode": "0640"}),
        ("file_line", "x", {"path": str(app / "lines"), "line": "`id`"}),
        ("file", conf, {"content": "kept\n[bold]new\n", "mode": "0600"}),
        ("file", host.home / "was-link", {"source": str(conf)}),
        ("file", app / "tree", {"source": "puppet:///modules/app/tree", "recurse": True}),
        ("file", app / "link", {"ensure": "link", "target": "-n"}),
        ("file", host.home / "gone", {"ensure": "absent", "force": True}),
    ]

    preview = await host.apply(*resources, noop=True)
    assert preview["_output"] == "changed: 0, failed: 0, unchanged: 8 skipped: 0, noop: 8"
    assert (app.exists(), conf.read_text(), (host.home / "gone").exists()) == (False, "kept\nold\n", True)
    assert "     kept\n    -old\n    +[bold]new\n" in capsys.readouterr().err

    assert (await host.converge(*resources))["report"]["status"] == "changed"
    assert [each.stat().st_mode & 0o777 for each in (app, conf)] == [0o750, 0o600]
    assert ((app / "lines").read_text(), (app / "tree/sub/data").read_bytes()) == ("`id`\n", b"\0\xff")
    assert str((app / "link").readlink()) == "-n"
    assert (host.home / "was-link").read_text() == "kept\n[bold]new\n"
    assert not any(
        [(host.home / "was-link").is_symlink(), (host.home / "gone").exists(), (host.home / "owned").exists()]
    )


async def test_what_exists_is_kept_without_force_or_replace(host):
    (kept := host.home / "kept").write_text("mine")
    value = await host.apply(
        ("file", kept, {"content": "theirs", "replace": False}),
        ("file", host.home / "bin", {"ensure": "absent"}),
        ("file", host.home / "tmp", {"content": ""}),
        ("file", host.home / "no/folder", {"content": ""}),
    )
    assert having(value, "failed") == [str(host.home / "tmp"), str(host.home / "no/folder")]
    assert (kept.read_text(), having(value, "changed"), (host.home / "bin").is_dir()) == ("mine", [], True)


@pytest.mark.parametrize("source", ["app/missing", "app/../secret", "app/%2e%2e/secret"])
async def test_a_source_must_be_in_a_module_s_files(host, source):
    (host.folder / "modules/app/files").mkdir(parents=True)
    (host.folder / "modules/app/secret").touch()
    with pytest.raises(StackdeckError, match=r"no source|outside"):
        await host.apply(("file", host.home / "a", {"source": f"puppet:///modules/{source}"}))
    assert host.server.logins == 0


async def test_secrets_reach_the_host_and_nothing_else(host, capsys):
    for name in "a", "b":
        (host.home / name).write_text("hunter-old\n")
    value = await host.apply(
        ("file", host.home / "a", {"content": Secret("hunter-a\n")}),
        ("file", host.home / "b", {"content": "hunter-b\n", "show_diff": False}),
        ("file_line", "c", {"path": str(host.home / "b"), "line": Secret("hunter-c")}),
        ("notify", "d", {"message": Secret("hunter-d")}),
    )
    host.server.command(
        "timeout", f'#!/bin/sh\necho "$*" > {host.home}/arguments; exec /usr/bin/timeout "$@"'
    )
    failed = await host.apply(("exec", "e", {"command": Secret("echo hunter-e; exit 3"), **SHELL}))
    assert "returned 3" in failed["_error"]["msg"]
    assert "hunter" not in f"{value}{failed}{capsys.readouterr()}{(host.home / 'arguments').read_text()}"
    assert (host.home / "b").read_text() == "hunter-b\nhunter-c\n"


async def test_a_new_file_with_a_secret_is_private_unless_it_has_a_mode(host):
    given = {
        "a": {"content": Secret("x")},
        "b": {"content": Secret("x"), "mode": "0640"},
        "c": {"content": "y"},
    }
    await host.apply(*(("file", host.home / name, each) for name, each in given.items()))
    assert [(host.home / name).stat().st_mode & 0o777 for name in given] == [0o600, 0o640, 0o644]


async def test_a_stand_in_writes_in_the_servers_home_when_an_exec_has_none(host):
    host.server.record("mkswap", """sh -uc 'touch "$HOME/made"'""")
    value = await host.apply(("exec", "mkswap", SHELL))
    assert ("_error" in value, (host.home / "made").exists()) == (False, True)


async def test_changes_refresh_once_and_noop_only_says_so(host):
    host.server.record("systemctl", SYSTEMCTL)

    def resources(text):
        return [
            ("service", "app", {"ensure": "running", "enable": True}),
            ("exec", "echo ran >> log", {"refreshonly": True, **SHELL}),
            *(("file", host.home / name, {"content": text}) for name in "ab"),
        ]

    def verbs():
        return [
            each.split()[1] for each in host.calls("systemctl") if " is-" not in each and "daemon" not in each
        ]

    edges = [Edge(2, 1, True), Edge(3, 1, True), Edge(1, 0, True)]
    await host.converge(*resources("1"), edges=edges)
    assert verbs() == ["start", "enable"]
    preview = await host.apply(*resources("2"), edges=edges, noop=True)
    assert (len(having(preview, "out_of_sync")), verbs()) == (4, [])
    await host.converge(*resources("2"), edges=edges)
    assert (verbs(), (host.home / "log").read_text()) == (["restart"], "ran\nran\n")


async def test_a_failure_skips_only_what_depends_on_it(host):
    value = await host.apply(
        ("exec", "echo why; exit 4", SHELL),
        *(("notify", name, {}) for name in ("child", "grandchild", "other")),
        ("exec", "/bin/sleep 600", {"timeout": 0.05}),
        ("exec", "/bin/true", {"unless": "/no/such/program"}),
        edges=[Edge(0, 1), Edge(1, 2)],
    )
    assert (having(value, "skipped"), having(value, "changed")) == (["child", "grandchild"], ["other"])
    assert value["_error"]["kind"] == "bolt/resource-failure"
    for words in "returned 4 instead of one of [0]", "exceeded its timeout", "could not be run":
        assert words in value["_error"]["msg"]


async def test_an_exec_runs_under_its_conditions(host):
    place = {"cwd": str(host.home / "tmp"), "path": [str(host.home / "bin"), "/usr/bin:/bin"]}
    value = await host.converge(
        ("exec", "words", {"command": ["touch", "$A;b"], "creates": f"{host.home}/tmp/$A;b", **place}),
        (
            "exec",
            'echo "$A $(whoami)" > said; exit 2',
            {"environment": "A=x=$y", "user": "app", "returns": [0, 2], "unless": "test -e said", **place},
        ),
        ("exec", "touch never", {"onlyif": ["true", ["test", "-e", "nothing"]], **place}),
    )
    assert len(having(value, "changed")) == 2
    assert sorted(each.name for each in (host.home / "tmp").iterdir()) == ["$A;b", "said"]
    assert (host.home / "tmp/said").read_text() == "x=$y app\n"


@pytest.mark.parametrize("manager", MANAGERS)
async def test_packages_are_installed_and_removed(host, manager):
    for name, script in MANAGERS[manager].items():
        host.server.record(name, script)
    (host.home / "has-nano").touch()
    await host.converge(
        ("package", "jq", {"provider": manager}),
        ("package", "nano", {"ensure": "absent", "provider": manager}),
    )
    assert [each.name for each in host.home.glob("has-*")] == ["has-jq"]


async def test_a_package_is_brought_to_a_version(host):
    (host.home / "version").write_text("1.0")
    host.server.record("dpkg-query", 'case $3 in *Version*) cat "$HOME/version";; *) echo installed;; esac')
    host.server.record("apt-cache", 'echo "  Installed: $(cat "$HOME/version")"; echo "  Candidate: 3.0"')
    host.server.record("apt-get", 'case $* in *=2.0) echo 2.0;; *) echo 3.0;; esac > "$HOME/version"')
    for ensure, expected in ("2.0", "changed '1.0' to '2.0'"), ("latest", "changed '2.0' to '3.0'"):
        value = await host.converge(("package", "jq", {"ensure": ensure}))
        assert [each["message"] for each in value["report"]["logs"]] == [expected]


async def test_accounts_are_made_changed_and_removed(host):
    for name, script in ACCOUNTS.items():
        host.server.record(name, script)
    user = {"gid": "staff", "home": "/srv", "managehome": True, "password": Secret("$6$hash")}
    await host.converge(("user", "app", user), ("group", "staff", {"gid": 900, "system": True}))
    assert host.calls("user", "group", "chpasswd") == [
        "groupadd -g 900 -r -- staff",
        "useradd -g staff -d /srv -m -- app",
        "chpasswd -e",
    ]
    await host.apply(
        ("user", "app", {"shell": "/bin/bash", "groups": ["adm"]}), ("group", "staff", {"gid": 5})
    )
    await host.apply(("user", "app", {"ensure": "absent"}), ("group", "staff", {"ensure": "absent"}))
    assert host.calls("user", "group") == [
        "usermod -s /bin/bash -- app",
        "usermod -a -G adm -- app",
        "groupmod -g 5 -- staff",
        "userdel -- app",
        "groupdel -- staff",
    ]


async def test_a_group_is_present_by_default_and_a_home_is_not_moved(host):
    for name, script in ACCOUNTS.items():
        host.server.record(name, script)
    (host.home / "passwd").write_text("app:x:901:900::/srv:/bin/sh\n")
    await host.apply(("group", "staff", {}), ("user", "app", {"home": "/new", "managehome": True}))
    assert host.calls("user", "group") == ["groupadd -- staff", "usermod -d /new -- app"]


async def test_unit_files_are_reloaded_before_a_custom_restart(host):
    host.server.record("systemctl", "")
    service = ("service", "app", {"restart": "systemctl reload app"})
    await host.apply(("notify", "a", {}), service, edges=[Edge(0, 1, True)])
    assert host.calls("systemctl")[-2:] == ["systemctl daemon-reload", "systemctl reload app"]


async def test_an_rpm_is_found_by_its_name_or_by_what_it_provides(host):
    host.server.record("dnf", "exit 1")
    host.server.record(
        "rpm",
        "case $* in *provides*.i686) false;; *provides*|*.i686) true;; *) false;; esac "
        "&& echo 2.0 || { echo not installed; exit 1; }",
    )
    wanted = {"ensure": "2.0", "provider": "dnf"}
    value = await host.apply(("package", "glibc.i686", wanted), ("package", "webserver", wanted))
    assert (having(value, "out_of_sync"), having(value, "failed")) == ([], [])


async def test_facts_describe_the_host(host):
    facts = await host.run(GatherFacts())
    assert (facts["kernel"], facts["kernelrelease"]) == (os.uname().sysname, os.uname().release)
    assert facts["networking"]["hostname"] == os.uname().nodename.partition(".")[0]
    assert facts["os"]["family"] == facts["osfamily"]
    assert facts["memory"]["system"]["total_bytes"] > 0 < facts["processors"]["count"]
