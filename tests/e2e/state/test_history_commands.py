import getpass
import subprocess
from datetime import UTC, datetime


def git(shop, *arguments) -> str:
    identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=shop.folder, text=True).strip()


async def test_the_history_tells_who_did_what_when_and_from_which_commit(shop):
    shop.write('k8s.core.v1.ConfigMap("settings", data={"size": "small"})\n')
    for command in ("init -q", "add .", "commit -qm first"):
        git(shop, *command.split())
    began = datetime.now(UTC).replace(microsecond=0)
    await shop.stack.apply(await shop.preview(), message="the first")
    shop.write("""
        k8s.core.v1.ConfigMap("settings", data={"size": "large"})
        k8s.core.v1.ConfigMap("invalid", data={"no spaces": ""})
        pulumi.log.warn("mind the gap")
    """)
    shop.run("up", "--yes", "--skip-preview", "-m", "the second\n\nWith a body.", status=1)

    second, first = shop.json("stack", "history")
    assert (first["version"], first["result"], first["message"]) == (1, "succeeded", "the first")
    assert (second["version"], second["result"]) == (2, "failed")
    moments = [
        datetime.fromisoformat(each[end]) for each in (first, second) for end in ("startTime", "endTime")
    ]
    assert began <= moments[0] <= moments[2] <= datetime.now(UTC)
    assert 0 <= (moments[1] - moments[0]).total_seconds() == round(shop.stack.history()[1].seconds)
    assert shop.stack.history()[1].seconds > 0
    commit = git(shop, "rev-parse", "HEAD")
    assert [
        (each["environment"]["git.head"], each["environment"]["git.dirty"]) for each in (first, second)
    ] == [
        (commit, "false"),
        (commit, "true"),
    ]
    _, newest, _ = shop.run("history").stdout.splitlines()
    assert {"2", "failed", getpass.getuser(), f"{commit[:7]}*", "second"} <= set(newest.split())

    details = shop.json("history", "2")
    steps = {each["urn"].rpartition("::")[2]: (each["op"], each["outcome"]) for each in details["steps"]}
    assert steps["invalid"] == ("create", "failed")
    assert steps["settings"][1] == "done"
    assert ("warning", "mind the gap") in [
        (each["severity"], each["message"]) for each in details["diagnostics"]
    ]
    shown = shop.run("history", "2").stdout
    assert 'ConfigMap "invalid" (__main__.py:4)' in shown
    assert "data.size" in shown

    compared = shop.run("history", "--diff", "1", "2").stdout
    assert "small" in compared
    assert "large" in compared
    assert "no update 3" in shop.run("history", "--diff", "1", "3", status=1).stderr
