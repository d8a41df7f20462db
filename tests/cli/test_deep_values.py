"""Values that are nested as deeply as the limit allows."""

import json

LIMIT = 320
PROGRAM = """
def nested(value, levels):
    for level in range(levels - 1):
        value = {{"a": value}} if level % 4 else [value]
    return value

pulumi.Output.secret("known-secret-1")
value = nested({leaf!r}, {levels})
pulumi.ComponentResource("shop:index:Part", "part", {{"value": value}})
pulumi.export("value", value)
pulumi.export("marked", nested("known-secret-1", {levels} - 1))
"""


def innermost(value):
    levels = 1
    while not isinstance(value, str):
        value, levels = value["a" if isinstance(value, dict) else 0], levels + 1
    return value, levels


def test_a_value_at_the_limit_is_planned_stored_and_shown(cli, offline_shop, tmp_path):
    offline_shop.write(PROGRAM.format(leaf="before", levels=LIMIT))
    cli("up", "--yes", "--skip-preview", "--suppress-outputs")
    offline_shop.edit("before", "after")

    assert "after" in cli("preview", "--markdown", "--save-plan", str(tmp_path / "plan")).stdout
    assert json.loads(cli("preview", "--json").stdout)["edits"]
    cli("up", "--yes", "--diff", "--plan", str(tmp_path / "plan"), "--event-log", str(tmp_path / "events"))

    assert innermost(json.loads(cli("stack", "output", "--json").stdout)["value"]) == ("after", LIMIT)
    assert "after" in cli("history", "2").stdout
    exported = cli("stack", "export").stdout
    assert "known-secret-1" not in exported
    (tmp_path / "export").write_text(exported)
    cli("stack", "import", "--file", str(tmp_path / "export"))
    cli("preview", "--expect-no-changes")


def test_one_level_more_is_refused(cli, offline_shop):
    offline_shop.write(PROGRAM.format(leaf="leaf", levels=LIMIT + 1))

    done = cli("up", "--yes", status=1)

    assert f'"value" is nested more than {LIMIT} levels deep' in done.stdout + done.stderr
    assert json.loads(cli("stack", "output", "--json").stdout) == {}
