import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.model.errors import StackdeckError
from engine.model.paths import format_path, with_value
from engine.model.values import ABSENT, Secret
from engine.project import editing
from engine.project.config import load_settings, remove_config, set_config
from engine.secrets.passphrase import Keyring

COMMENTED = """\
# The dev stack 🚧

config:
    shop:size:   '3'    # not more
    name: "café"

    # Where it runs
    aws:config:region: eu-west-1
    shop:db:
        port: 5432  # default
        hosts:
        - a
        - name: b   # second
          zone: 1
        flags: { x: 1,  y: 2 }
    shop:motd: |  # shown at login
        Hello

# The end
"""

SHARED = """\
config:
  base: &base
    cpu: 1  # cores
    disk: &disk [a]
  copy: *base
  more:
    <<: *base
    gpu: 1
  disks: *disk
"""

examples = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def edit(project, key, value):
    """Set `key`, or remove it if `value` is None, and return the file."""
    if value is None:
        remove_config(project, "dev", key, path=True)
    else:
        set_config(project, "dev", key, value, path=True)
    return project.stack_file("dev").read_bytes().decode()


def stored(project):
    return load_settings(project, "dev").stored


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize(
    ("key", "value", "old", "new"),
    [
        ("size", "4", "'3'", "'4'"),
        ("shop:name", "bar", '"café"', '"bar"'),
        ("aws:region", "us-east-1", "eu-west-1", "us-east-1"),
        ("db.port", "80", "5432", "80"),
        ("db.user", "me", "y: 2 }\n", "y: 2 }\n        user: me\n"),
        ("db.hosts[2].name", "c", "zone: 1\n", "zone: 1\n        - name: c\n"),
        ("db.flags.z", "true", "y: 2", "y: 2, z: true"),
        ("new.a", "b", "Hello\n", "Hello\n    shop:new:\n        a: b\n"),
        ("size.max", "4", "   '3'    # not more\n", "    # not more\n        max: 4\n"),
        ("motd", "Hi", "|  # shown at login\n        Hello", "Hi  # shown at login"),
        ("size", None, "    shop:size:   '3'    # not more\n", ""),
        ("motd", None, "    shop:motd: |  # shown at login\n        Hello\n", ""),
        ("db.hosts[0]", None, "        - a\n", ""),
        ("db.hosts[1].name", None, "name: b   # second\n          ", ""),
        ("db.flags.y", None, ",  y: 2", ""),
        ("absent", None, "", ""),
    ],
)
def test_an_edit_changes_only_its_own_characters(shop, windows, key, value, old, new):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n") if windows else text

    assert edit(shop(saved(COMMENTED)), key, value) == saved(COMMENTED.replace(old, new))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, "config:\n  shop:a: b\n"),
        ("# Note", "# Note\nconfig:\n  shop:a: b\n"),
        ("---\n", "---\nconfig:\n  shop:a: b\n"),
        ("{}\n", "config:\n  shop:a: b\n"),
        ("config: {}  # Note\n", "config:  # Note\n  shop:a: b\n"),
        ("config:\nother: 1", "config:\n  shop:a: b\nother: 1"),
        ("config:\n  a:\n", "config:\n  a: b\n"),
        ("config:\n  z: |+\n    x\n\n", "config:\n  z: |+\n    x\n\n  shop:a: b\n"),
        ("config:\n  z: |\n    x", "config:\n  shop:a: b\n  z: |\n    x"),
    ],
)
def test_a_value_finds_its_place_in_a_bare_file(shop, before, after):
    assert edit(shop(before), "a", "b") == after


def test_removing_an_unterminated_last_line_keeps_the_block_scalar_above_whole(shop):
    assert edit(shop("config:\n  z: |\n    x\n  a: b"), "a", None) == "config:\n  z: |\n    x\n"


def test_a_tagged_block_scalar_can_be_replaced(shop):
    assert edit(shop("config:\n  a: !!int |-\n    1\n"), "a", "b") == "config:\n  a: b\n"


def test_removing_the_last_entry_leaves_an_empty_map(shop):
    project = shop("config:\n  a:  # Note\n    b: 1\n")
    assert edit(project, "a.b", None) == "config:\n  a: {}  # Note\n"


@pytest.mark.parametrize(
    "value", ["yes", "1.10", "010", "*a", "null", "", " a ", "a: b #c", "2024-01-01", "a\r\nb\n", "é😀\x85\0"]
)
def test_awkward_text_comes_back_exactly(shop, value):
    project = shop("config:\n  single: 'x'\n  flow: [x]\n")
    for key in ("plain", "single", "flow[0]"):
        text = edit(project, key, value)
    assert stored(project) == {"shop:plain": value, "shop:single": value, "shop:flow": [value]}
    assert yaml.safe_load(text)["config"]["shop:plain"] == value


@examples
@given(st.text())
def test_any_text_comes_back_exactly(shop, value):
    project = shop("config:\n  single: 'x'\n")
    for key in ("plain", "single"):
        edit(project, key, value)
    assert stored(project) == {"shop:plain": value, "shop:single": value}


@pytest.mark.parametrize(
    ("text", "value"),
    [("true", True), ("0", 0), ("-12", -12), ("007", "007"), ("1.5", "1.5"), ("True", "True")],
)
def test_only_inside_a_path_does_text_become_a_number_or_a_boolean(shop, text, value):
    project = shop()
    edit(project, "whole", text)
    edit(project, 'aws:tags["a.b:c"]', text)
    set_config(project, "dev", "not.a[path]", text)
    assert stored(project) == {"shop:whole": text, "aws:tags": {"a.b:c": value}, "shop:not.a[path]": text}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("shop:base", "cpu"), 2),
        (("shop:base", "new"), 2),
        (("shop:base", "disk", 1), 2),
        (("shop:copy", "cpu"), 2),
        (("shop:copy", "disk", 0), 2),
        (("shop:more", "disk", 0), 2),
        (("shop:disks", 1), 2),
        (("shop:base",), "text"),
        (("shop:base",), ABSENT),
        (("shop:base", "disk", 0), ABSENT),
        (("shop:copy", "cpu"), ABSENT),
        (("shop:more", "gpu"), ABSENT),
        (("shop:more", "disk", 0), ABSENT),
    ],
)
def test_an_edit_does_not_reach_the_other_users_of_an_anchor(shop, path, value):
    project = shop(SHARED)
    before = stored(project)
    edit(project, format_path(path), None if value is ABSENT else str(value))
    assert stored(project) == with_value(before, path, value)


def test_an_alias_keeps_following_its_anchor_in_the_other_keys(shop):
    assert edit(shop(SHARED), "copy.cpu", "2") == SHARED.replace(
        "copy: *base", "copy:\n    <<: *base\n    cpu: 2"
    )


def paths_in(value, path=()):
    for part in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, part)
        yield from paths_in(value[part], (*path, part))


trees = st.recursive(
    st.sampled_from([1, None, "x", "two\nlines\n", "kept\n\n", "# - :"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=8,
)


@examples
@given(trees, st.sampled_from([True, False, None]), st.sampled_from([None, "|", '"']), st.data())
def test_any_value_in_any_layout_can_be_replaced_or_removed(shop, tree, flow, style, data):
    layout = {"default_flow_style": flow, "default_style": style, "indent": data.draw(st.integers(2, 5))}
    project = shop(yaml.safe_dump({"config": {"shop:k": [tree, tree], "shop:z": tree}}, width=30, **layout))
    before = stored(project)
    path = data.draw(st.sampled_from(list(paths_in(before))))
    value = data.draw(st.sampled_from(["new", None]))
    edit(project, format_path(path), value)
    assert stored(project) == with_value(before, path, value or ABSENT)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("base.disk[2]", "x", "gap"),
        ("base.disk.a", "x", "not a map"),
        ("base.cpu[0]", "x", "not a list"),
        ("new.secure", "x", "marks a secret"),
        ("a:b:c", "x", "not a config key"),
        ("[0]", "x", "must start with"),
        ("a", "\udcff", "UTF-8"),
        ("token", "x", "declares `token` a secret"),
        ("more.cpu", None, "`<<` brings it in"),
    ],
)
def test_a_refused_edit_leaves_the_file_alone(shop, key, value, words):
    project = shop(SHARED, "config: {token: {type: string, secret: true}}")
    with pytest.raises(StackdeckError, match=words):
        edit(project, key, value)
    assert project.stack_file("dev").read_text() == SHARED


def test_an_edit_that_reads_back_differently_is_not_written(shop, monkeypatch):
    project = shop("config: {a: {b: 1}}")
    monkeypatch.setattr(editing, "rewrite", lambda *_: "config: {a: {b: true, c: 2}}")
    with pytest.raises(StackdeckError, match="without harm"):
        edit(project, "a.c", "2")
    assert stored(project) == {"shop:a": {"b": 1}}


def test_a_secret_is_stored_encrypted_together_with_its_salt(shop, shop_vault):
    project = shop(COMMENTED)
    set_config(project, "dev", "db.port", "123456789", path=True, vault=shop_vault)
    written = load_settings(project, "dev")
    assert written.secrets_provider == shop_vault.provider
    assert written.get("db.port", Keyring(["correct horse"]), path=True) == Secret("123456789")
    assert "123456789" not in written.file.read_text()
    assert "port:  # default\n            secure: v1:" in written.file.read_text()


def test_a_secret_is_one_value_to_a_path(shop, shop_vault):
    project = shop()
    set_config(project, "dev", "a", "x", vault=shop_vault)
    edit(project, "a.secure", None)
    assert load_settings(project, "dev").get("a", shop_vault.keyring) == Secret("x")
    edit(project, "a.b", "c")
    assert stored(project) == {"shop:a": {"b": "c"}}


def test_a_salt_is_never_replaced(shop, shop_vault):
    project = shop("encryptionsalt: v1:first\n")
    with pytest.raises(StackdeckError, match="another `encryptionsalt`"):
        set_config(project, "dev", "a", "x", vault=shop_vault)
    assert project.stack_file("dev").read_text() == "encryptionsalt: v1:first\n"
