"""`stackdeck hosts`, as a process, against real hosts."""

import signal
import subprocess

import pexpect
import pytest

from tests.support.cluster import wait_for
from tests.support.projects import STACKDECK
from tests.support.sshd import USER

AWKWARD = "a b; $(touch pwned) 'c' \"d\" [red]\ne"


def test_one_failed_host_hides_no_other_result(fleet, servers):
    fleet.list_hosts(one=fleet.one, down=servers(started=False), two=fleet.two)
    (fleet.one.home / "here").write_text("yes\n")

    said = fleet.json("command", "run", "cat here", "--targets", "web", status=1)

    good, down, bad = said["items"]
    assert said.keys() == {"items", "target_count", "elapsed_time"}
    assert good == {
        "target": "one",
        "action": "command",
        "object": "cat here",
        "status": "success",
        "value": {"stdout": "yes\n", "stderr": "", "merged_output": "yes\n", "exit_code": 0},
    }
    assert (down["status"], down["value"]["_error"]["kind"]) == ("failure", "puppetlabs.tasks/connect-error")
    assert (bad["value"]["exit_code"], bad["value"]["_error"]["issue_code"]) == (1, "COMMAND_ERROR")
    shown = fleet.run("command", "run", "cat here", "-t", "web", status=1).stdout
    assert "Finished on one:\n  yes\n" in shown
    assert "Succeeded on 1 target: one\nFailed on 2 targets: down, two\n" in shown


def test_a_connection_cut_halfway_is_that_hosts_failure(fleet):
    (fleet.two.home / "go").touch()
    command = [
        *STACKDECK,
        "hosts",
        "command",
        "run",
        "echo begun; [ -e go ] || sleep 100",
        "-t",
        "web",
        "--stream",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=fleet.shop.folder, **pipes) as process:
        assert "[one] out: begun\n" in process.stderr
        fleet.one.cut()
        shown = process.communicate()[0]
    assert process.returncode == 1
    assert "Failed on one:\n  the connection to one was lost" in shown
    assert "Succeeded on 1 target: two" in shown


def test_an_interrupt_stops_the_work_and_removes_its_files(fleet):
    (fleet.shop.folder / "slow.sh").write_text("#!/bin/sh\necho begun\nsleep 100\n")
    command = [*STACKDECK, "hosts", "script", "run", "slow.sh", "-t", "one", "--stream"]
    with subprocess.Popen(command, cwd=fleet.shop.folder, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "[one] out: begun\n"
        process.send_signal(signal.SIGINT)
        assert "the command was interrupted" in process.stderr.read()
    assert process.returncode == 1
    wait_for(lambda: not any((fleet.one.home / "tmp").iterdir()), "the script's files to go", timeout=20)


def test_a_script_and_an_upload_take_their_words_as_they_are(fleet):
    folder, home = fleet.shop.folder, fleet.one.home
    (folder / "my $script.sh").write_text('#!/bin/sh\nprintf "%s|" "$@" "$GIVEN" "$(whoami)"\n')
    flags = ("-t", "one", "--env-var", f"GIVEN={AWKWARD}", "--run-as", "app")

    [result] = fleet.json("script", "run", "my $script.sh", AWKWARD, "", *flags)["items"]
    fleet.add("app/files/tree/deep/leaf", "green")
    fleet.run("file", "upload", "app/files/tree", AWKWARD, "-t", "web")

    assert result["value"]["stdout"] == f"{AWKWARD}||{AWKWARD}|app|"
    assert [(each.home / AWKWARD / "deep/leaf").read_text() for each in (fleet.one, fleet.two)] == [
        "green"
    ] * 2
    assert not [*home.glob("pwned"), *(home / "tmp").iterdir()]
    assert (
        "can't write" in fleet.run("file", "upload", "Pulumi.yaml", "no/folder", "-t", "one", status=1).stdout
    )


def test_concurrency_limits_the_hosts_at_work(fleet, tmp_path):
    command = f"echo in >> {tmp_path}/log; sleep 0.2; echo out >> {tmp_path}/log"
    fleet.run("command", "run", "-", "-t", "one", "-t", "two", "--concurrency", "1", stdin=command)
    assert (tmp_path / "log").read_text().split() == ["in", "out", "in", "out"]


def test_an_address_needs_no_inventory_and_its_key_is_pinned_only_on_request(fleet):
    server = fleet.one
    (fleet.shop.folder / "inventory.yaml").rename(fleet.shop.folder / "other.yaml")
    asked = (
        "command",
        "run",
        "echo hello",
        "-t",
        server.address,
        "-u",
        USER,
        "--private-key",
        server.client_key,
    )

    assert "accept-new" in fleet.run(*asked, status=1).stdout
    fleet.run(*asked, "--accept-new-host-keys")
    assert "  hello" in fleet.run(*asked).stdout
    assert (
        fleet.json("command", "run", "true", "-t", "web,localhost", "-i", "other.yaml")["target_count"] == 3
    )


def test_the_sudo_password_is_asked_for_and_never_shown(fleet):
    (fleet.one.home / "sudo-password").write_text("open sesame")
    arguments = ["hosts", "command", "run", "whoami; cat sudo-password", "-t", "one", "--run-as", "app"]
    child = pexpect.spawn(
        STACKDECK[0],
        [*STACKDECK[1:], *arguments, "--stream", "--sudo-password-prompt"],
        cwd=fleet.shop.folder,
        encoding="utf-8",
    )
    child.expect("Password for sudo:")
    child.sendline("open sesame")
    shown = child.read()
    child.close()
    assert (child.exitstatus, "app" in shown, "[secret]" in shown, "sesame" in shown) == (
        0,
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("command run true", 2, "--targets"),
        ("command run true -t one --sudo-password hunter2", 2, "--sudo-password-prompt"),
        ("command run true -t one --password-prompt", 1, "needs a terminal"),
        ("command run true -t one --sandbox", 1, "--sandbox can't be used"),
        ("command run true -t db*", 1, "nothing in the inventory matches db*"),
        ("command run true -t @missing", 1, "can't read missing"),
        ("command run true -t one -i missing.yaml", 1, "there is no inventory file"),
        ("script run missing.sh -t one", 1, "there is no file missing.sh"),
        ("task run app hunter2 -t one", 2, "Argument 1 is not"),
        ("task run app --params [] -t one", 2, "must be a JSON object"),
        ("plan run nothing", 1, "there is no plan nothing"),
    ],
)
def test_a_mistake_is_named_and_reaches_no_host(fleet, arguments, status, words):
    said = fleet.run(*arguments.split(), status=status).stderr
    assert (words in said, "hunter2" in said, fleet.one.logins) == (True, False, 0), said
