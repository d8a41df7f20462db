"""Files on real hosts."""

import os
from pathlib import Path

import pytest

from engine.model.plan import Kind
from tests.e2e.kubernetes.helpers import diff_text, step_of
from tests.support import sdks
from tests.support.fleet import changes

CONFIG = """
hosts.File(
    "conf", targets="one", path=f"{HOME}/etc/a b'$(c).conf", template="conf.j2", variables={"port": 80}, mode="640"
)
"""


async def test_a_template_through_its_life(fleet):
    shop, path = fleet.shop, fleet.one.home / "etc/a b'$(c).conf"
    (shop.folder / "conf.j2").write_text('name = {{ target.name }}\n{% include "rest.j2" %}')
    (shop.folder / "rest.j2").write_text("role = {{ role }}\nport = {{ port }}\n")
    fleet.write(CONFIG)
    plan = await shop.preview()
    assert (changes(plan), str(step_of(plan, "conf@one").location)) == (
        {"conf@one": "create"},
        "__main__.py:4",
    )
    assert {"conf.j2", "rest.j2", "inventory.yaml"} <= plan.basis.sources.keys()
    assert "can no longer go back to Pulumi" in plan.diagnostics[0].message
    assert not path.parent.exists()

    await shop.stack.apply(plan)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("name = one\nrole = front\nport = 80\n", 0o640)
    first = path.stat().st_ino
    assert not (await shop.preview()).has_changes
    await shop.up()
    assert path.stat().st_ino == first

    path.write_text("name = one\nrole = back\nport = 80\n")
    path.chmod(0o666)
    step = step_of(await shop.preview(), "conf@one")
    assert step.notes == ("it was changed on the host",)
    assert "-   role = back\n+   role = front" in diff_text(step)
    assert '"0666" → "0640"' in diff_text(step)
    await shop.up()
    assert "front" in path.read_text()
    assert (path.stat().st_ino != first, list(path.parent.iterdir())) == (True, [path])

    path.unlink()
    assert changes(await shop.preview()) == {"conf@one": "create"}
    await shop.up()
    shop.edit("{{ port }}", "{{ port + 1 }}", "rest.j2")
    await shop.up()
    await shop.up(kind=Kind.ROLLBACK, version=4)
    assert "port = 80" in path.read_text()

    (shop.folder / "inventory.yaml").unlink()
    await shop.up(kind=Kind.DESTROY)
    assert not path.exists()
    assert fleet.one.logins == 1


async def test_a_file_that_was_there_is_compared_keeps_its_mode_and_outlives_the_stack(fleet):
    (path := fleet.one.home / "motd").write_text("Hello\nold world\n")
    path.chmod(0o604)
    fleet.write('hosts.File("motd", targets="one", path=f"{HOME}/motd", content="Hello\\nnew world\\n")')

    text = diff_text(step_of(await fleet.shop.preview(), "motd@one"))
    await fleet.shop.up()
    await fleet.shop.up(kind=Kind.DESTROY)

    assert text.split("\n")[1:] == ["    Hello", "-   old world", "+   new world"]
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("Hello\nnew world\n", 0o604)


async def test_a_binary_file_and_a_secret(fleet, backend):
    shop, home, data = fleet.shop, fleet.one.home, os.urandom(2_000_000)
    (shop.folder / "blob").write_bytes(data)
    (shop.folder / "key.j2").write_text("key = {{ key }}\n")
    fleet.write(
        """
        hosts.File("blob", targets="one", path=f"{HOME}/blob", source="blob", run_as="app")
        key = pulumi.Output.secret("hunter" + "2")
        hosts.File("key", targets="one", path=f"{HOME}/key", template="key.j2", variables={"key": key})
        """
    )
    await shop.up()
    assert ((home / "blob").read_bytes(), (home / "key").stat().st_mode & 0o777) == (data, 0o600)
    assert "-u app" in fleet.one.calls()[-1]
    assert not (await shop.preview()).has_changes

    (home / "blob").write_bytes(data[1:])
    (home / "key").write_text("key = swordfish\n")
    shown = shop.run("up", "--yes", "--diff")
    assert "2 to update" in shown.stdout
    stored = "".join(each.read_text() for each in backend.rglob("*") if each.is_file())
    assert [word for word in ("hunter2", "swordfish") if word in stored + shown.stdout + shown.stderr] == []


async def test_a_write_that_is_cut_leaves_the_old_file(fleet):
    (path := fleet.one.home / "etc/big").parent.mkdir()
    path.write_text("old")
    fleet.one.command("cat", "#!/bin/sh\nhead -c 5\n")
    fleet.write('hosts.File("big", targets="one", path=f"{HOME}/etc/big", content="x" * 1000)')

    report = await fleet.shop.stack.apply(await fleet.shop.preview())

    assert "the upload was incomplete" in report.diagnostics[-1].message
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


async def test_a_link_is_not_followed(fleet):
    (fleet.one.home / "link").symlink_to("elsewhere")
    fleet.write('hosts.File("x", targets="one", path=f"{HOME}/link", content="x")')

    plan = await fleet.shop.preview()

    assert "is a symbolic link" in plan.diagnostics[-1].message
    assert not (await fleet.shop.stack.apply(plan)).update.succeeded
    assert not (fleet.one.home / "elsewhere").exists()


MISTAKES = {
    'path="motd", content=""': "its path must be absolute and normalised",
    'path="/a/../b", content=""': "its path must be absolute and normalised",
    'path="/a"': "exactly one of content, source and template",
    'path="/a", content="", mode=0o644': "mode must be a string",
    'path="/a", content="", mode="rw"': 'its mode must be like "0644"',
    'path="/a", source="missing"': "can't read missing: No such file",
    'path="/a", template="undefined.j2"': "undefined.j2:2: 'prot' is undefined",
    'path="/a", template="broken.j2"': "broken.j2:1: ",
    'path="/a", content="", variables={}': "variables can only be used with template",
}


async def test_a_mistake_is_named_at_its_line(fleet, subtests):
    (fleet.shop.folder / "undefined.j2").write_text("a\n{{ prot }}")
    (fleet.shop.folder / "broken.j2").write_text("{% if %}")
    for arguments, words in MISTAKES.items():
        with subtests.test(arguments):
            fleet.write(f'hosts.File("x", targets="one", {arguments})')
            [error] = (await fleet.shop.stack.preview()).errors
            assert words in error.message
            assert str(error.location) == "__main__.py:4"


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ('"File", "x", {"target": "web", "path": "/a", "content": ""}', "'web' matches 2"),
        ('"File", "x", {"target": "one", "pth": "/a"}', "unknown input pth"),
        ('"Command", "x", {"target": "me:hunter2@a", "create": ""}', "the address me@a has a password in it"),
        ('"Folder", "x", {}', "there is no type hosts:index:Folder"),
    ],
)
async def test_a_plain_resource_is_checked_too(fleet, declaration, words):
    fleet.write(f'pulumi.CustomResource("hosts:index:" {declaration})')
    assert words in (await fleet.shop.stack.preview()).errors[0].message


async def test_two_resources_cannot_be_one_file(fleet):
    fleet.write('for name in "ab": hosts.File(name, targets="one", path=f"{HOME}/x", content=name)')
    assert "already belongs to" in (await fleet.shop.stack.preview()).errors[0].message


def test_the_program_gets_an_inventorys_whole_numbers_as_such_and_its_keys_sorted(fleet):
    target = "{uri: a, vars: {ports: [80], share: 0.5}, facts: {cpu: {e: 5, c: 3, a: 1, d: 4, b: 2}}}"
    (fleet.shop.folder / "inventory.yaml").write_text(f"targets: [{target}]")
    fleet.write('[host] = hosts.get_targets("a")\nprint(host.vars, host.facts)')

    said = fleet.shop.run("preview").stderr

    assert "{'ports': [80], 'share': 0.5} {'cpu': {'a': 1, 'b': 2, 'c': 3, 'd': 4, 'e': 5}}" in said


@pytest.mark.parametrize(
    ("module", "declaration"),
    [
        ("jinja2", 'File("conf", targets="web", path=f"{HOME}/conf", template="conf.j2")'),
        ("asyncssh", 'File("conf", targets="web", path=f"{HOME}/conf", content="")'),
        ("asyncssh", 'Plan("plan", targets="web", plan="app")'),
        (
            "asyncssh",
            'Command("b", targets=hosts.Command("a", targets="localhost", create=":").one.stdout, create=":")',
        ),
    ],
)
def test_a_missing_extra_fails_the_preview_and_is_said_once(fleet, tmp_path, module, declaration):
    (hiding := tmp_path / "hiding").mkdir()
    (hiding / "sitecustomize.py").write_text(f"import sys\nsys.modules[{module!r}] = None")
    (fleet.shop.folder / "conf.j2").write_text("text")
    fleet.add("app/plans/init.yaml", "parameters: {targets: {}}\nsteps: [{command: id, targets: $targets}]")
    fleet.write(f"hosts.{declaration}")

    said = fleet.shop.run("preview", status=1, env={"PYTHONPATH": str(hiding)}).stderr

    assert said.count(f"needs Stackdeck's extra `hosts`: {module} is missing") == 1
    assert "'.[hosts]'" in said


def test_the_manuals_program_in_another_language(fleet, monkeypatch):
    shop, motd = fleet.shop, fleet.one.home / "motd"
    sdks.use(sdks.node_environment(), monkeypatch)
    sdks.link_node_modules(shop.folder)
    shop.edit("python", "nodejs", "Pulumi.yaml")
    manual = (Path(__file__).parents[3] / "docs/hosts.md").read_text()
    example = manual.partition("```typescript\n")[2].partition("```")[0]
    (shop.folder / "package.json").write_text("{}")
    (shop.folder / "index.ts").write_text(example.replace("web1", "one").replace("/etc/motd", str(motd)))
    assert "can no longer go back" in shop.run("preview").stderr + shop.run("up", "--yes").stdout
    assert motd.read_text() == "Hello\n"
    shop.run("preview", "--expect-no-changes")
