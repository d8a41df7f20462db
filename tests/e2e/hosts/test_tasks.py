"""Bolt's tasks, ad hoc and as resources."""

import json

import pytest

from tests.support.fleet import changes

ECHO = """
#!/bin/sh
cat > "$HOME/stdin"
env | grep '^PT_' | sort > "$HOME/variables"
echo '{"done": true}'
"""
TYPED = {
    "parameters": {
        "name": {"type": "String[1]"},
        "size": {"type": "Integer[1, 9]", "default": 2},
        "tags": {"type": "Optional[Array[String]]"},
    }
}


def value_of(fleet, *arguments, **details):
    return fleet.json("task", "run", *arguments, "-t", "one", **details)["items"][0]["value"]


@pytest.mark.parametrize("method", [None, "stdin", "environment"])
def test_parameters_arrive_typed_by_the_input_method(fleet, method):
    fleet.add("app/tasks/init.sh", ECHO)
    fleet.add("app/tasks/init.json", TYPED | {"input_method": method})

    assert value_of(fleet, "app", "name=10", 'tags=["$(id)"]') == {"done": True}

    stdin, variables = ((fleet.one.home / name).read_text() for name in ("stdin", "variables"))
    given = {"name": "10", "tags": ["$(id)"], "size": 2, "_task": "app"}
    assert (stdin and json.loads(stdin)) == ("" if method == "environment" else given)
    expected = {"PT_name=10", "PT_size=2", 'PT_tags=["$(id)"]', "PT__task=app"}
    assert set(variables.splitlines()) == (set() if method == "stdin" else expected)


@pytest.mark.parametrize(
    ("script", "status", "expected"),
    [
        ("echo plain", 0, {"_output": "plain\n"}),
        (
            """echo '{"a": 1, "_sensitive": {"key": "hunter2"}}'""",
            0,
            {"_sensitive": "Sensitive [value redacted]"},
        ),
        (
            """echo '{"_error": {"msg": "no"}}'""",
            1,
            {"_error": {"msg": "no", "kind": "bolt/error", "details": {}}},
        ),
    ],
)
def test_what_a_task_prints_is_its_result(fleet, script, status, expected):
    fleet.add("app/tasks/say.sh", f"#!/bin/sh\n{script}\n")
    done = fleet.run("task", "run", "app::say", "-t", "one", "--format", "json", "--stream", status=status)
    assert expected.items() <= json.loads(done.stdout)["items"][0]["value"].items()
    assert "hunter2" not in done.stdout + done.stderr


def test_implementations_shared_files_and_noop(fleet):
    fleet.add("lib/files/word", "shared")
    fleet.add("app/tasks/fancy.sh", "#!/bin/sh\necho fancy\n")
    fleet.add(
        "app/tasks/plain.sh", '#!/bin/sh\ncat "$PT__installdir/lib/files/word"; echo " $PT__noop"; exit 3\n'
    )
    choices = [{"name": "fancy.sh", "requirements": ["gpu"]}, {"name": "plain.sh", "requirements": ["shell"]}]
    metadata = {"implementations": choices, "files": ["lib/files/word"], "supports_noop": True}
    fleet.add("app/tasks/init.json", metadata)
    (fleet.shop.folder / "Boltdir").mkdir()
    for name in "inventory.yaml", "site-modules":
        (fleet.shop.folder / name).rename(fleet.shop.folder / "Boltdir" / name.removeprefix("site-"))

    value = value_of(fleet, "app", "--noop", status=1)

    assert (value["_output"], value["_error"]["kind"]) == ("shared true\n", "puppetlabs.tasks/task-error")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("app", "needs the parameter name (String[1])"),
        ("app name=a size=10", "must be Integer[1, 9]"),
        ("app name=a sise=1", 'Did you mean "size"?'),
        ("app name=a --noop", "doesn't support noop"),
        ("ap", 'Did you mean "app"?'),
    ],
)
def test_a_bad_call_reaches_no_host(fleet, arguments, words):
    fleet.add("app/tasks/init.sh", ECHO)
    fleet.add("app/tasks/init.json", TYPED)
    done = fleet.run("task", "run", *arguments.split(), "-t", "one", "--format", "json", status=1)
    assert (words in done.stderr, "_error" in json.loads(done.stdout), fleet.one.logins) == (True, True, 0)


LEAK_CHECK = """
#!/bin/sh
given=$(cat); token=${given#*'"token":"'}; token=${token%%'"'*}
echo "got $token as $(whoami)" >&2
printf '%s\\n' "$token" | grep -lsFf - -r "$HOME" /proc/[0-9]*/cmdline /proc/$$/environ > "$HOME/found"
printf '{"length": %s, "echo": "%s"}' "${#token}" "$token"
"""


def add_leak_check(fleet) -> str:
    fleet.add("app/tasks/spy.sh", LEAK_CHECK)
    fleet.add("app/tasks/spy.json", {"input_method": "stdin", "parameters": {"token": {"sensitive": True}}})
    return f"token-{fleet.one.port}-{fleet.two.port}"


def test_a_sensitive_parameter_under_sudo_is_in_no_file_argument_or_output(fleet):
    token = add_leak_check(fleet)
    flags = ("-t", "one", "--run-as", "app", "--stream", "--params", "-")

    done = fleet.run("task", "run", "app::spy", *flags, stdin=json.dumps({"token": token}))

    assert "[one] err: got [secret] as app" in done.stderr
    assert f'"length": {len(token)}' in done.stdout
    assert (token in done.stdout + done.stderr, (fleet.one.home / "found").read_text()) == (False, "")


def test_a_password_from_an_inventory_plugin_is_never_looked_up(fleet):
    fleet.add("vault/tasks/init.sh", '#!/bin/sh\ntouch looked-up; echo \'{"value": "hunter2"}\'\n')
    with (fleet.shop.folder / "inventory.yaml").open("a") as file:
        file.write("config:\n  ssh:\n    sudo-password: {_plugin: task, task: vault}\n")

    done = fleet.run("command", "run", "true", "-t", "one", "--stream", status=1)

    assert "the inventory plugin task (`_plugin`) is not supported" in done.stderr
    assert ((fleet.shop.folder / "looked-up").exists(), fleet.one.logins) == (False, 0)


async def test_a_task_runs_again_when_its_parameters_or_its_files_change(fleet):
    shop = fleet.shop
    fleet.add("app/tasks/init.sh", '#!/bin/sh\necho "$PT_name" >> log; echo "{\\"size\\": $PT_size}"\n')
    fleet.add("app/tasks/init.json", TYPED)
    fleet.add("app/tasks/other.sh", "#!/bin/sh\n")
    fleet.write(
        """
        job = hosts.Task("job", targets="web", task="app", parameters={"name": "first"})
        hosts.Task("other", targets="one", task="app::other")
        pulumi.export("result", job.on["two"].result)
        """
    )
    assert (await shop.up()).outputs == {"result": {"size": 2}}
    assert not (await shop.preview()).has_changes

    shop.edit("first", "second")
    await shop.up()
    shop.edit("$PT_name", "edited", "site-modules/app/tasks/init.sh")
    assert changes(await shop.preview()) == {"job@one": "update", "job@two": "update"}
    await shop.up()
    assert (fleet.two.home / "log").read_text().split() == ["first", "second", "edited"]

    shop.edit('"second"', "2")
    assert "must be String[1]" in (await shop.stack.preview()).errors[0].message


async def test_a_sensitive_parameter_of_a_resource_is_stored_encrypted(fleet, backend):
    token = add_leak_check(fleet)
    fleet.write(f'hosts.Task("job", targets="one", task="app::spy", parameters={{"token": "{token}"}})')

    done = fleet.shop.run("up", "--yes", "--diff")

    assert "got [secret]" in done.stdout + done.stderr
    stored = [each.read_text(errors="replace") for each in backend.rglob("*") if each.is_file()]
    assert not [each for each in (done.stdout, done.stderr, *stored) if token in each]
