"""Which token is sent where, and what the user is told when that fails."""

import json
import os
import ssl
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from engine.api.login import who_am_i
from engine.model.errors import StackdeckError
from engine.project.login import backend_url
from engine.sandbox import credentials
from engine.sandbox.layout import SandboxLayout
from engine.state.cloud.client import checked_url
from engine.state.opening import open_backend
from tests.support.pulumi_cloud import TOKEN, USER, Refusal
from tests.support.serving import serving


def write_pulumi_file(name, content):
    folder = Path(os.environ["PULUMI_HOME"])
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(content))


def failure(url):
    with pytest.raises(StackdeckError) as raised:
        open_backend(url).stack_names("shop")
    return f"{raised.value} {raised.value.diagnostic.hint}"


def test_only_a_token_makes_pulumi_cloud_the_default(monkeypatch):
    assert backend_url(None) == "file://~"
    monkeypatch.setenv("PULUMI_ACCESS_TOKEN", TOKEN)
    assert backend_url(None) == "https://api.pulumi.com"
    (stacks := Path.home() / ".pulumi/stacks/shop").mkdir(parents=True)
    (stacks / "dev.json").touch()
    assert backend_url(None) == "file://~"
    write_pulumi_file("credentials.json", {"current": "file:///srv/state"})
    assert backend_url(None) == "file:///srv/state"


@pytest.mark.parametrize(
    ("section", "entry"), [("accounts", {"accessToken": TOKEN}), ("accessTokens", TOKEN)]
)
def test_pulumis_login_is_used(pulumi_cloud, monkeypatch, section, entry):
    monkeypatch.delenv("PULUMI_ACCESS_TOKEN")
    monkeypatch.delenv("PULUMI_BACKEND_URL")
    write_pulumi_file("credentials.json", {"current": pulumi_cloud.url, section: {pulumi_cloud.url: entry}})
    assert who_am_i(None) == (USER, pulumi_cloud.url)


def test_the_token_of_another_login_is_not_sent(pulumi_cloud, monkeypatch):
    monkeypatch.delenv("PULUMI_ACCESS_TOKEN")
    write_pulumi_file("credentials.json", {"accessTokens": {f"{pulumi_cloud.url}/other": TOKEN}})
    assert "there is no access token" in failure(pulumi_cloud.url)
    assert not pulumi_cloud.requests


@pytest.mark.parametrize(
    ("token", "expected"),
    [("pul-wrong", "doesn't accept the access token"), ("pul-wr\nong", "stray character")],
)
def test_a_bad_token_is_not_shown(pulumi_cloud, monkeypatch, token, expected):
    monkeypatch.setenv("PULUMI_ACCESS_TOKEN", token)
    said = failure(pulumi_cloud.url)
    assert expected in said
    assert "pul-wr" not in said


def test_a_token_that_the_service_quotes_is_not_shown(pulumi_cloud):
    def refuse(*_):
        raise Refusal(403, f"{TOKEN} may not\nlist")

    pulumi_cloud.before = refuse
    assert "answered 403: [token] may not list" in failure(pulumi_cloud.url)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://cloud.invalid", "unencrypted"),
        ("http://127.0.0.1.cloud.invalid", "unencrypted"),
        ("https://ada:hunter2@cloud.invalid", "no user, password or options"),
        ("https://cloud.invalid?token=hunter2", "no user, password or options"),
        ("https://cloud.invalid:hunter2", "has a host"),
    ],
)
def test_an_unsafe_url_is_refused(url, expected):
    with pytest.raises(StackdeckError, match=expected) as raised:
        checked_url(url)
    assert "hunter2" not in str(raised.value)


class Answering(BaseHTTPRequestHandler):
    status, location, content = 200, "", b'{"stacks": []}'

    def do_GET(self):
        self.send_response(self.status)
        self.send_header("Location", self.location)
        self.send_header("Content-Length", str(len(self.content)))
        self.end_headers()
        self.wfile.write(self.content)


def test_a_redirect_is_not_followed(pulumi_cloud):
    with serving(
        type("Moved", (Answering,), {"status": 307, "location": f"{pulumi_cloud.url}/api/user"})
    ) as url:
        assert "redirect" in failure(url)
    assert not pulumi_cloud.requests


def test_another_kind_of_server_is_named(pulumi_cloud):
    with serving(type("Page", (Answering,), {"content": b"<html>"})) as url:
        assert "doesn't answer as Pulumi Cloud does" in failure(url)
    assert f"can't reach {url}: Connection refused" in failure(url)


def test_the_certificate_is_verified(pulumi_cloud, tmp_path, monkeypatch):
    layout = SandboxLayout(tmp_path)
    layout.ca.parent.mkdir(parents=True, exist_ok=True)
    credentials.ensure_credentials(layout)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(layout.server_certificate, layout.server_key)
    with serving(Answering, tls) as url:
        assert "SSL_CERT_FILE" in failure(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(layout.ca))
        assert open_backend(url).stack_names("shop") == []


def test_a_read_is_repeated_after_a_fault(pulumi_cloud):
    faults = [429, 503]

    def falter(*_):
        if faults:
            raise Refusal(faults.pop(), "Busy")

    pulumi_cloud.before = falter
    assert open_backend(pulumi_cloud.url).stack_names("shop") == []
    assert pulumi_cloud.count("user/stacks") == 3


def test_the_default_organization_is_the_chosen_one_else_the_suggested_one_else_the_user(
    pulumi_cloud, monkeypatch
):
    def default():
        return open_backend(pulumi_cloud.url).default_organization

    assert default() == USER
    pulumi_cloud.suggested_organization = "suggested"
    assert default() == "suggested"
    write_pulumi_file("config.json", {"backends": {pulumi_cloud.url: {"defaultOrg": "chosen"}}})
    assert default() == "chosen"
    monkeypatch.setenv("PULUMI_DEFAULT_ORGANIZATION", "variable")
    assert default() == "variable"
