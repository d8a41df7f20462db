"""Shell scripts on the shim, and its events beside Pulumi's."""

import json
import re
import subprocess

import pytest

from tests.support.peer import PEER, Pulumi, is_recent


def sh(script: str, folder) -> subprocess.CompletedProcess:
    return subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True, timeout=180)


def test_a_script_runs_with_pulumis_spellings_and_its_paths_start_at_cwd(offline_shop, shim, tmp_path):
    offline_shop.write('pulumi.export("size", pulumi.Config().require("size"))')
    script = """
        pulumi version
        pulumi --logtostderr -v=3 -C shop preview -s=organization/shop/dev -c size=s --save-plan plan.json >&2
        pulumi --cwd shop update --yes=true --diff=false --plan plan.json --color always
    """

    done = sh(script, tmp_path)

    assert done.returncode == 0, done.stderr
    # pulumi/actions downloads Pulumi unless this starts with v and satisfies ^3.
    assert re.match(r"v3\.\d+\.\d+\+stackdeck\.[\w.]+\n", done.stdout)
    assert "\x1b[32m" in done.stdout
    assert (offline_shop.folder / "plan.json").exists()
    assert offline_shop.stack.snapshot().outputs == {"size": "s"}


def test_a_failure_shows_on_stderr_too_and_json_stays_alone_on_stdout(offline_shop, shim):
    offline_shop.write("raise ValueError('a stack that already exists')")

    plain, as_json = (sh(f"pulumi preview {flag}", offline_shop.folder) for flag in ("", "--json"))

    assert (plain.returncode, as_json.returncode) == (1, 1)
    assert "a stack that already exists" in plain.stdout
    assert plain.stderr == "error: `pulumi preview` failed\n  Its errors are on stdout.\n"
    assert json.loads(as_json.stdout)["diagnostics"][0]["severity"] == "error"


@pytest.mark.parametrize(("command", "is_preview"), [("preview", True), ("up --yes --skip-preview", False)])
@pytest.mark.parametrize(("program", "result"), [("pass", "succeeded"), ("raise ValueError", "failed")])
def test_the_summary_event_has_the_result(offline_shop, tmp_path, command, is_preview, program, result):
    offline_shop.write(program)

    offline_shop.run(*command.split(), "--event-log", str(tmp_path / "log"), status=int(result == "failed"))

    events = map(json.loads, (tmp_path / "log").read_text().splitlines())
    [summary] = [each["summaryEvent"] for each in events if "summaryEvent" in each]
    assert (summary["isPreview"], summary["result"]) == (is_preview, result)


def comparable(log: str) -> list[dict]:
    """The events without their times and order, and without diagnostics, of which Pulumi has many more."""
    events = [json.loads(line) for line in log.splitlines() if "diagnosticEvent" not in line]
    for event in events:
        del event["sequence"], event["timestamp"]
        for name in ["durationSeconds"] if is_recent() else ["durationSeconds", "isPreview", "result"]:
            event.get("summaryEvent", {}).pop(name, None)
    return sorted(events, key=lambda event: json.dumps(event, sort_keys=True))


@PEER[0]
@PEER[1]
def test_the_events_of_an_update_are_pulumis(offline_shop, tmp_path, planted):
    offline_shop.write("""
        pulumi.ComponentResource("shop:index:Part", "a", {"size": 1}).register_outputs({})
        pulumi.export("token", pulumi.Config().require_secret("token"))
    """)
    offline_shop.stack.set_config("token", planted.new(), secret=True)
    (tmp_path / "other").mkdir()
    pulumi, other = Pulumi(offline_shop.folder), {"PULUMI_BACKEND_URL": (tmp_path / "other").as_uri()}
    pulumi.run("stack", "init", "dev", env=other)

    theirs = pulumi.run("up", "-s", "dev", "--yes", "--skip-preview", "--json", env=other)
    ours = offline_shop.run("up", "--yes", "--skip-preview", "--json").stdout

    assert comparable(ours) == comparable(theirs)


async def test_a_flag_in_a_variable_is_refused_and_not_ignored(offline_shop, shim, monkeypatch):
    offline_shop.write('pulumi.ComponentResource("shop:index:Part", "a")')
    await offline_shop.up()
    monkeypatch.setenv("PULUMI_OPTION_PREVIEW_ONLY", "true")

    done = subprocess.run([shim, "destroy", "--yes"], cwd=offline_shop.folder, capture_output=True, text=True)

    assert "PULUMI_OPTION_PREVIEW_ONLY is not supported" in done.stderr
    assert (done.returncode, len(offline_shop.stack.snapshot().records)) == (1, 2)
