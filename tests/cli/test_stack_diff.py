"""`stack diff`."""

import pytest

PROGRAM = """
config = pulumi.Config()
pulumi.ComponentResource("shop:index:Part", config.require("part"))
pulumi.export("host", f"{pulumi.get_stack()}.example.com")
pulumi.export("token", config.require_secret("token"))
"""


def lines(done) -> list[str]:
    return [" ".join(line.split()) for line in done.stdout.splitlines() if line]


@pytest.fixture
def configured(cli, offline_shop, planted):
    offline_shop.write(PROGRAM)
    cli("stack", "init", "prod")
    for stack, part in ("dev", "small"), ("prod", "large"):
        cli("config", "set", "-s", stack, "part", part)
        cli("config", "set", "-s", stack, "--secret", "token", planted.new())


def test_two_deployed_stacks_are_compared_in_each_format_without_their_program(
    cli, offline_shop, configured, monkeypatch
):
    for stack in "dev", "prod":
        cli("up", "--yes", "-s", stack)
    offline_shop.write("raise SystemExit('the program ran')")

    assert lines(cli("stack", "diff", "dev", "prod")) == [
        "dev → prod · 5 differences",
        "Config",
        "part small → large",
        "token [secret] differs",
        "Resources",
        "1× Part only in dev small",
        "1× Part only in prod large",
        "Outputs",
        "1× output token [secret] differs",
        "1 folded: 1 by stack name. --show-folded lists them.",
    ]
    in_full = lines(cli("stack", "diff", "dev", "prod", "--diff", "--show-folded"))
    assert {"dev.example.com → prod.example.com", 'Part "large" only in prod'} < set(in_full)

    markdown = cli("stack", "diff", "dev", "prod", "--markdown").stdout
    assert "small → large" in markdown
    assert "<summary>Folded</summary>" in markdown

    found = cli("stack", "diff", "dev", "prod", "--json").json
    assert found["config"] == [
        {"key": "part", "verdict": "differs", "source": "small", "target": "large"},
        {"key": "token", "verdict": "differs", "source": "[secret]", "target": "[secret]"},
    ]
    assert [each["onlyIn"] for each in found["resources"]] == ["dev", "prod"]
    assert [(each["path"], each["source"], each["target"]) for each in found["outputs"]] == [
        ("token", "[secret]", "[secret]")
    ]
    assert [(each["path"], each["reason"]) for each in found["folded"]] == [("host", "stack name")]

    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    locked = lines(cli("stack", "diff", "dev", "prod"))
    assert locked[0] == "dev → prod · 3 differences"
    assert {"token [secret] not compared", "2 secrets can't be compared without the passphrase or key"} < set(
        locked
    )


def test_a_stack_that_was_never_deployed_is_compared_by_its_config(cli, configured):
    assert lines(cli("stack", "diff", "dev", "prod"))[:3] == [
        "dev → prod · 2 differences · dev is not deployed · prod is not deployed",
        "Config",
        "part small → large",
    ]


def test_a_stack_that_has_only_a_config_file_is_compared_and_not_created(cli, offline_shop):
    (offline_shop.folder / "Pulumi.next.yaml").write_text("config:\n  shop:part: new\n")

    found = cli("stack", "diff", "dev", "next", "--json").json

    assert found["config"] == [{"key": "part", "verdict": "differs", "target": "new"}]
    assert "next" in found["undeployed"]
    assert "next" not in cli("stack", "ls").stdout


def test_an_unknown_stack_is_refused_with_the_names_of_the_others(cli):
    error = cli("stack", "diff", "dev", "prd", status=1).stderr

    assert 'shop has no stack "prd"' in error
    assert "The stacks: dev." in error


def test_a_stack_is_not_compared_with_itself(cli):
    assert 'both stacks are "dev"' in cli("stack", "diff", "dev", "organization/shop/dev", status=1).stderr
