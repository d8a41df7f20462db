"""Planted secrets, and a search for them in every file and in all that is printed."""

import base64
import json

from tests.e2e.state.helpers import GATED, files_in, open_gate, wait_at_gate

# The program puts its own together, so that its source doesn't hold them.
PLANTED = [f"planted-{origin}-7f3a9c51" for origin in ("config", "nested", "output", "string", "logged")]
PROGRAM = """
def plant(origin):
    return f"planted-{origin}-7f3a9c51"

config = pulumi.Config()
password = config.require_secret("password")
made = pulumi.Output.secret(plant("output"))
secret = k8s.core.v1.Secret("login", string_data={"a": plant("string"), "b": password})
data = {"url": pulumi.Output.concat("db://", password), "made": made}
data["nested"] = config.require_secret_object("db")["key"]
settings = k8s.core.v1.ConfigMap("settings", data=data)
pulumi.Output.secret(plant("logged")).apply(lambda text: (print(text), pulumi.log.warn(text)))
pulumi.export("all", {"password": password, "data": secret.data, "map": settings.data, "meta": secret.metadata})
secret_and_settings = pulumi.ResourceOptions(depends_on=[secret, settings])
"""
FAILURES = """
k8s.core.v1.ConfigMap("invalid", metadata={"labels": {"a": password.apply(lambda text: text + "!")}})
def fail(text):
    raise ValueError(f"can't use {text}")
made.apply(fail)
"""


def spellings(text: str) -> list[bytes]:
    """In base64 it looks different at each of three offsets."""
    return [text.encode(), *(base64.b64encode(b"." * shift + text.encode())[4:-4] for shift in range(3))]


def leaks(places: dict) -> list[str]:
    return [
        f"{text} in {place}"
        for place, data in places.items()
        for text in PLANTED
        if any(spelling in data for spelling in spellings(text))
    ]


def test_no_secret_reaches_a_file_or_the_output(shop, cluster, start, tmp_path, home, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))

    def run(*arguments, **options):
        done = shop.run(*arguments, **options)
        assert leaks({arguments: (done.stdout + done.stderr).encode(), **files_in(tmp_path, home)}) == []
        return done.stdout + done.stderr

    run("config", "set", "--secret", "password", stdin=PLANTED[0] + "\n")
    run("config", "set", "--secret", "--path", "db.key", PLANTED[1])
    shop.write(PROGRAM + GATED.replace('{"a": "1"}', '{"a": "1"}, opts=secret_and_settings'))
    assert "[secret]" in run("preview", "--json", "--save-plan", "../plan.json")

    process = start(shop, "up", "--yes", "--diff", "--plan", "../plan.json", "-m", f"set {PLANTED[0]}")
    wait_at_gate(shop, process)
    process.kill()
    open_gate(shop)
    crashed = files_in(tmp_path, home)
    assert any(path.suffix == ".log" and b"ciphertext" in data for path, data in crashed.items())
    assert leaks({"up": process.communicate()[0].encode(), **crashed}) == []
    run("recover", "--yes")
    run("up", "--yes", "--refresh", "-m", f"set {PLANTED[0]}")

    shop.edit("import os", FAILURES + "import os")
    failure = run("up", "--yes", "--skip-preview", "--debug", status=1)
    assert "can't use [secret]" in failure
    for command in ("history 3 --json", "history --diff 1 3", "history", "stack", "stack export", "config"):
        run(*command.split())

    # The search does find them where they belong.
    shown = shop.run("stack", "output", "--json", "--show-secrets").stdout
    assert len(leaks({"shown": shown.encode()})) == 4
    [login] = cluster.items(shop.path("secrets"))
    assert len(leaks({"cluster": json.dumps(login["data"]).encode()})) == 2
    assert leaks({"metadata": json.dumps(login["metadata"]).encode()}) == []
