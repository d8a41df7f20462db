"""Commands, packages and services on real hosts. The package managers and systemctl only record their calls."""

import shutil

import pytest

from engine.api.project import OpenProject
from engine.model.diagnostic import Diagnostic
from engine.model.events import StepWaiting
from engine.model.plan import Kind
from tests.e2e.kubernetes.helpers import step_of
from tests.support.fleet import changes

COMMAND = """
job = hosts.Command(
    "job",
    targets="web",
    create='echo "create $SIZE" >> log; echo made',
    update='echo "update $SIZE" >> log',
    delete='echo "delete $SIZE" >> log',
    unless="echo unless >> tried; test -e done",
    environment={"SIZE": "1"},
    triggers=["first"],
)
pulumi.export("said", {name: each.stdout for name, each in job.on.items()})
"""


async def test_a_command_through_its_life(fleet):
    shop, home = fleet.shop, fleet.one.home
    (fleet.two.home / "done").touch()
    fleet.write(COMMAND)
    assert changes(await shop.preview()) == {"job@one": "create", "job@two": "create"}
    assert not (home / "tried").exists()
    assert (await shop.up()).outputs == {"said": {"one": "made", "two": ""}}
    await shop.up()

    shop.edit('"1"', '"2"')
    await shop.up()
    shop.edit("delete $SIZE", "remove $SIZE")
    assert step_of(await shop.preview(), "job@one").notes == ("nothing runs on the host",)
    await shop.up()
    shop.edit("first", "second")
    await shop.up()
    fleet.list_hosts(two=fleet.two)
    assert changes(await shop.preview()) == {"job@one": "delete"}
    await shop.up()

    assert (home / "log").read_text().split("\n") == [
        "create 1",
        "update 2",
        "remove 2",
        "create 2",
        "remove 2",
        "",
    ]


async def test_a_host_that_is_down_holds_up_only_its_own_steps(fleet):
    fleet.write(
        """
        first = hosts.Command("first", targets="web", create="echo 1 >> log")
        hosts.Command("second", targets="web", create="echo 2 >> log", after=[first])
        """
    )
    fleet.two.stop()

    report = await fleet.shop.stack.apply(await fleet.shop.preview())

    [error] = (each for each in report.diagnostics if each.is_error)
    assert (error.urn.name, "Connection refused" in error.message) == ("first@two", True)
    assert (fleet.one.home / "log").read_text() == "1\n2\n"
    fleet.two.start()
    assert changes(await fleet.shop.preview()) == {"first@two": "create", "second@two": "create"}


async def test_a_preview_says_once_which_host_it_could_not_compare(fleet):
    fleet.write('for name in "ab": hosts.File(name, targets="one", path=f"{HOME}/{name}", content="")')
    await fleet.shop.up()
    fleet.one.stop()

    plan = await fleet.shop.preview()

    [warning] = plan.diagnostics
    assert warning.message.startswith("compared with the state only: can't reach one")
    assert not plan.has_changes
    report = await fleet.shop.stack.apply(await fleet.shop.preview(kind=Kind.DESTROY))
    assert "stackdeck state delete" in report.diagnostics[-1].hint


async def test_output_streams_masked_and_a_cut_connection_is_a_failure_that_can_be_repeated(fleet):
    fleet.write(
        """
        key = {"KEY": pulumi.Output.secret("hunter2")}
        script = "echo key $KEY; test -e cut || { touch cut; echo now; sleep 600; }"
        hosts.Command("job", targets="one", create=script, environment=key)
        """
    )
    received = []

    def listener(event):
        if isinstance(event, Diagnostic) and event.urn:
            received.append((event.urn.name, event.message))
            if event.message == "now":
                fleet.one.cut()

    await fleet.shop.stack.apply(await fleet.shop.preview(), listener)

    said = "key [secret]", "now", "the connection to one was lost while a command was running"
    assert received == [("job@one", each) for each in said]
    await fleet.shop.up()
    assert "hunter2" not in fleet.shop.run("stack", "export").stdout


async def test_a_failure_and_a_timeout(fleet):
    fleet.write(
        """
        hosts.Command("bad", targets="one", create="echo no room >&2; exit 3")
        limit = pulumi.ResourceOptions(custom_timeouts=pulumi.CustomTimeouts(create="1s"))
        hosts.Command("slow", targets="two", create="sleep 600", opts=limit)
        """
    )
    report = await fleet.shop.stack.apply(await fleet.shop.preview())
    assert {each.message for each in report.diagnostics if each.is_error} == {
        "its create script failed on one with status 3:\nno room",
        "it timed out after 1 s, and was told to stop",
    }


async def test_a_new_server_is_waited_for_and_its_password_is_kept_secret(fleet, servers, backend):
    late = servers(started=False)
    fleet.write(
        f"""
        server = hosts.Command("server", targets="localhost", create="echo 127.0.0.1")
        address = {late.options!r} | {{"host": server.one.stdout, "sudo-password": "hunter2"}}
        hosts.File("motd", targets=address, path="{late.home}/motd", template="motd.j2")
        """
    )
    (fleet.shop.folder / "motd.j2").write_text("I am {{ target.host }}\n")
    plan = await fleet.shop.preview()
    assert step_of(plan, "motd@1").notes == ("not compared with its host, which is not known yet",)
    waits = []

    def listener(event):
        if isinstance(event, StepWaiting) and not waits:
            waits.append(event.status)
            late.start()

    assert (await fleet.shop.stack.apply(plan, listener)).update.succeeded

    assert waits[0].startswith("waiting for SSH (can't reach 127.0.0.1")
    assert (late.home / "motd").read_text() == "I am 127.0.0.1\n"
    assert not (await fleet.shop.preview()).has_changes
    assert not [each for each in backend.rglob("*") if each.is_file() and "hunter2" in each.read_text()]


async def test_a_host_with_another_address_gets_everything_anew(fleet):
    fleet.write('hosts.Command("job", targets="one", create="touch here", delete="rm here")')
    await fleet.shop.up()

    fleet.list_hosts(one=fleet.two)
    step = step_of(await fleet.shop.preview(), "job@one")
    await fleet.shop.up()

    assert (step.op, step.reasons, step.delete_first) == ("replace", ("target",), True)
    assert [(each.home / "here").exists() for each in (fleet.one, fleet.two)] == [False, True]


LAST = "for last; do :; done"
EACH_NAME = 'for name; do [ -z "$seen" ] || {} "$HOME/has-$name"; [ "$name" != -- ] || seen=1; done'
MANAGERS = {
    "apt": {
        "apt-get": EACH_NAME.format("touch"),
        "dpkg": EACH_NAME.format("rm"),
        "dpkg-query": f'{LAST}; [ -e "$HOME/has-$last" ] && echo installed',
    },
    "dnf": {
        "dnf": EACH_NAME.format("touch"),
        "rpm": f'{LAST}; [ "$1" != -q ] || exec test -e "$HOME/has-$last"; {EACH_NAME.format("rm")}',
    },
}


@pytest.mark.parametrize("manager", MANAGERS)
async def test_only_missing_packages_are_installed_and_only_those_are_removed(fleet, manager):
    shop, server = fleet.shop, fleet.one
    for name, script in MANAGERS[manager].items():
        server.record(name, script)

    def present():
        return sorted(each.name.removeprefix("has-") for each in server.home.glob("has-*"))

    (server.home / "has-curl").touch()
    fleet.write(f'hosts.Package("tools", targets="one", names=["jq", "curl", "g++"], manager="{manager}")')
    await shop.up()
    assert any(each.endswith("install -y -- g++ jq") for each in server.calls())
    await shop.up()
    assert not [each for each in server.calls() if " install " in each]

    (server.home / "has-jq").unlink()
    shop.edit('"g++"', '"zip"')
    assert changes(await shop.preview()) == {"tools@one": "update"}
    await shop.up()
    assert present() == ["curl", "jq", "zip"]
    await shop.up(kind=Kind.DESTROY)
    assert present() == ["curl"]

    shop.edit('"zip"', '"libc6-"')
    assert "'libc6-' is not a package's name" in (await shop.stack.preview()).errors[0].message


SYSTEMCTL = """cd; case $1 in
  is-active) test -e running;; is-enabled) test -e enabled;;
  start) touch running;; stop) rm running;; enable) touch enabled;; disable) rm enabled;;
esac"""


async def test_a_service_is_restarted_on_the_host_where_its_config_was_written(fleet):
    shop, servers = fleet.shop, (fleet.one, fleet.two)
    for server in servers:
        server.record("systemctl", SYSTEMCTL)

    def verbs():
        said = ([call.split()[1] for call in server.calls()] for server in servers)
        return [[verb for verb in each if not verb.startswith(("is-", "daemon-"))] for each in said]

    (fleet.two.home / "running").touch()
    fleet.write(
        """
        for host in hosts.get_targets("web"):
            config = hosts.File("conf-" + host.name, targets=host.name, path=host.vars["home"] + "/conf", content="1")
            hosts.Service("app-" + host.name, targets=host.name, name="app", watch=[config])
        """
    )
    await shop.up()
    assert verbs() == [["enable", "start"], ["enable", "restart"]]
    await shop.up()
    assert verbs() == [[], []]

    (fleet.one.home / "conf").write_text("by hand")
    (fleet.two.home / "enabled").unlink()
    plan = await shop.preview()
    assert changes(plan) == dict.fromkeys(["conf-one@one", "app-one@one", "app-two@two"], "update")
    await shop.stack.apply(plan)
    assert verbs() == [["restart"], ["enable"]]

    await shop.up(kind=Kind.DESTROY)
    assert verbs() == [["disable", "stop"], ["disable"]]


async def test_the_sandbox_refuses_hosts(fleet):
    fleet.write('hosts.Command("job", targets="one", create="true")')
    stack = OpenProject(fleet.shop.folder, sandbox=True).open("dev")
    plan = await stack.preview()
    await stack.close()
    assert 'the package "hosts" could reach anything' in plan.errors[0].message


async def test_the_command_writes_the_classes(fleet):
    shutil.rmtree(fleet.shop.folder / "stackdeck_hosts")
    assert "import stackdeck_hosts as hosts" in fleet.shop.run("sdk", "add", "hosts").stderr
    fleet.write('hosts.Command("job", targets="one", create="true").one.stdout\n')
    assert changes(await fleet.shop.preview()) == {"job@one": "create"}
