"""The same files and commands, given to Stackdeck and to the pulumi CLI."""

import json

import pytest

from engine.project.config import load_settings, remove_config, set_config
from engine.project.login import backend_url
from engine.project.selection import selected_stack
from engine.secrets.passphrase import salt_of
from tests.project.samples import AS_IN_PULUMI
from tests.support.peer import PEER, Pulumi, is_recent

pytestmark = PEER

PROGRAM = """
import json, os, pathlib
seen = [json.loads(os.environ[name]) for name in ("PULUMI_CONFIG", "PULUMI_CONFIG_SECRET_KEYS")]
pathlib.Path("seen.json").write_text(json.dumps(seen))
"""


@pytest.fixture
def pulumi(tmp_path, monkeypatch):
    (tmp_path / "state").mkdir()
    monkeypatch.setenv("PULUMI_BACKEND_URL", f"file://{tmp_path}/state")
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "correct horse")
    return lambda folder, *arguments: Pulumi(folder).run(*arguments)


def test_a_program_receives_the_same_config(shop, shop_vault, pulumi):
    if not is_recent():
        pytest.skip("pulumi 3.125 crashes on some of these values")
    project = shop(
        f"encryptionsalt: {salt_of(shop_vault.provider)}\n"
        "x: &x {b: 1, c: 9}\ny: &y {b: 9}\nconfig:\n  old:config:key: {c: 2, <<: [*x, *y]}\n"
        + "".join(f"  key{index}: {written}\n" for index, written in enumerate(AS_IN_PULUMI)),
        "config:\n  key0: other\n  aws:region: here\n  db.port: '80'\n  list: [1, a]\n  flag: false\n"
        "  ratio: {default: 1.5}\n  tags: {value: {a: b}}\n",
    )
    (project.root / "__main__.py").write_text(PROGRAM)
    pulumi(project.root, "stack", "init", "dev")
    set_config(project, "dev", "token", "é\n", vault=shop_vault)
    set_config(project, "dev", "db.password", "1", path=True, vault=shop_vault)
    set_config(project, "dev", "text", "*a: 😀\n\x85")
    ours, secret_keys = load_settings(project, "dev").decrypt(shop_vault.keyring).for_program()
    pulumi(project.root, "preview")
    theirs, their_secret_keys = json.loads((project.root / "seen.json").read_text())
    assert (ours, secret_keys) == (theirs, sorted(their_secret_keys))


def test_set_and_rm_store_the_same_values(shop, shop_vault, pulumi):
    project = shop()
    pulumi(project.root, "stack", "init", "theirs")
    values = {"whole": "3", "a.b": "true", "a.c[0].d": "010", "a.c[1]": "-5", "a.e": "1.10"}
    values |= {
        'aws:tags["x.y:z"]' if is_recent() else 'aws:tags["x.y"]': "0",
        "whole.now": "yes",
        "gone.b": "1",
        "flag": "true",
    }
    for key, value in values.items():
        pulumi(project.root, "config", "set", "--plaintext", "--path", "--", key, value)
        set_config(project, "ours", key, value, path=True)
    for key in ("a.c[0]", "gone.b", "absent"):
        pulumi(project.root, "config", "rm", "--path", key)
        remove_config(project, "ours", key, path=True)
    assert load_settings(project, "ours").digest == load_settings(project, "theirs").digest
    pulumi(project.root, "config", "set", "--secret", "token", "hunter2")
    assert load_settings(project, "theirs").get("token", shop_vault.keyring).value == "hunter2"


def test_a_relative_backend_and_the_selected_stack_are_the_same(shop, pulumi, monkeypatch):
    project = shop()
    for folder in ("state", "src/state"):
        (project.root / folder).mkdir(parents=True)
    monkeypatch.setenv("PULUMI_BACKEND_URL", "file://./state")
    monkeypatch.chdir(project.root / "src")
    pulumi(project.root / "src", "stack", "init", "dev")
    url = backend_url(project)
    assert [f"file://{found.parent}" for found in project.root.rglob(".pulumi")] == [url]
    assert selected_stack(project, url) == "dev"
