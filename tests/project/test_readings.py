"""A config value arrives as it was typed, or the run stops and says how to write each of its readings."""

from dataclasses import replace

import pytest

from engine.model.errors import StackdeckError
from engine.project.config import Config, load_settings, set_config
from engine.project.project import load_project
from engine.secrets.passphrase import Keyring
from tests.project.samples import AS_TYPED


def received(project, key="shop:a"):
    return load_settings(project, "dev").decrypt(Keyring()).for_program()[0][key]


def refusal(project):
    with pytest.raises(StackdeckError) as raised:
        received(project)
    return raised.value.diagnostic


@pytest.mark.parametrize("text", AS_TYPED)
def test_a_whole_value_arrives_as_it_was_typed(shop, text):
    assert received(shop(f"config:\n  a: {text}\n")) == text
    for declared in text, f"{{default: {text}}}", f"{{type: string, default: {text}}}":
        assert received(shop("", f"config:\n  a: {declared}\n")) == text


@pytest.mark.parametrize("runtime", ["python", "nodejs", "go"])
@pytest.mark.parametrize("text", AS_TYPED)
def test_config_set_keeps_every_character(shop, text, runtime):
    project = replace(shop(), runtime=runtime)
    set_config(project, "dev", "a", text)
    set_config(project, "dev", "b.c", text, path=True)

    assert (received(project), received(project, "shop:b")) == (text, f'{{"c":"{text}"}}')


@pytest.mark.parametrize(
    ("text", "number"),
    [("1.10", "1.1"), ("1234e56", "1.234e+59"), ("0644", "420"), ("0x1F", "31"), ("+49151", "49151")],
)
def test_two_readings_inside_a_map_stop_the_run_at_their_line(shop, text, number):
    nested = f"  a:\n    value:\n      - tag: {text}\n"
    in_stack, in_project = refusal(shop(f"config:\n{nested}")), refusal(shop("", f"config:\n{nested}"))

    assert (str(in_stack.location), str(in_project.location)) == ("Pulumi.dev.yaml:4", "Pulumi.yaml:6")
    assert in_stack.hint == f'Write "{text}" for the text, or {number} for the number.'
    assert received(shop(f'config:\n  a: ["{text}", {number}]')) == f'["{text}",{number}]'


def test_a_file_with_two_readings_can_be_listed_and_put_right(shop):
    project = shop("config:\n  a: {tag: 1.10}\n")
    assert load_settings(project, "dev").masked() == {"shop:a": {"tag": "1.10"}}

    set_config(project, "dev", "a.tag", "1.10", path=True)

    assert received(project) == '{"tag":"1.10"}'


def test_a_default_that_the_stack_replaces_is_not_read(shop):
    assert received(shop("config: {a: [1]}", "config: {a: [1.10]}")) == "[1]"


def test_dates_and_keys_inside_a_map_are_text(shop):
    assert received(shop("config: {a: {1.10: 2024-01-01, 010: x}}")) == '{"010":"x","1.10":"2024-01-01"}'


@pytest.mark.parametrize(
    ("text", "keeping", "losing"), [("1.0", "python", "go"), ("1234567890123456789", "go", "nodejs")]
)
def test_a_number_has_one_reading_in_a_language_that_keeps_its_digits(shop, text, keeping, losing):
    project = shop(f"config: {{a: [{text}]}}")

    assert received(replace(project, runtime=keeping)) == f"[{text}]"
    assert f'Write "{text}" for the text' in refusal(replace(project, runtime=losing)).hint


def test_a_declared_integer_is_read_as_one_unless_it_may_be_octal(shop):
    declared = "config: {a: {type: integer}}"

    assert received(shop("config: {a: 1_000}", declared)) == "1000"
    hint = refusal(shop("config: {a: 0644}", declared)).hint
    assert hint == "Write 644 for the decimal one, or 420 for the octal one."


@pytest.mark.parametrize("text", ["!hunter2", "&hunter2", "#hunter2", "\n    - #hunter2"])
def test_text_that_yaml_would_drop_is_refused(shop, text):
    diagnostic = refusal(shop(f"config:\n  a: {text}\n  b: 1\n"))

    assert diagnostic.location.line == 2 + text.count("\n")
    assert "quote" in diagnostic.hint
    assert "hunter2" not in repr(diagnostic)


def test_an_empty_value_may_have_a_comment(shop):
    assert received(shop("config:\n  a:  # not yet\n")) == ""


def test_an_edit_that_copies_an_anchored_value_keeps_its_spelling(shop):
    project = shop("config:\n  a: &tag 1.10\n  b: *tag\n")

    set_config(project, "dev", "a", "2")

    assert received(project, "shop:b") == "1.10"


@pytest.mark.parametrize(("name", "setting"), [("kubernetes", "context"), ("hosts", "inventory")])
def test_a_project_with_a_providers_name_keeps_its_own_keys_from_it(tmp_path, name, setting):
    (tmp_path / "Pulumi.yaml").write_text(f"name: {name}\nruntime: python\n")
    (tmp_path / "Pulumi.dev.yaml").write_text(f"config: {{replicas: 2, '{name}:{setting}': x}}")

    config = load_settings(load_project(tmp_path), "dev").decrypt(Keyring())

    assert config.for_package(name) == {setting: "x"}
    assert config.for_program()[0][f"{name}:replicas"] == "2"
    assert "replicas" in Config(config.values, "shop").for_package(name)
