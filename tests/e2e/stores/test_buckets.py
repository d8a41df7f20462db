"""Google Cloud Storage and Azure Blob Storage: credentials, layout, and servers that misbehave."""

import http.client
import json
import re
import socket
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler

import pytest

from engine.model.errors import StackdeckError, StoreError
from engine.state.backend import StoreBackend, open_store
from tests.state.test_stores import KEY
from tests.support.projects import Shop
from tests.support.serving import running, web_server
from tests.support.store_servers import AZURE_ACCOUNT, AZURE_KEY

# How each asks for "only if absent" and "only if unchanged", in a header or in the query.
CONDITIONS = {
    "gs": {"ifGenerationMatch=0": r"ifGenerationMatch=0", "ifGenerationMatch": r"ifGenerationMatch=[1-9]\d*"},
    "azblob": {"If-None-Match": "If-None-Match", "If-Match": "If-Match"},
}


class Forwarder(BaseHTTPRequestHandler):
    """Passes a request on without what matches `ignored`. Each write takes the next of `faults`, if any."""

    def forward(self):
        front, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        front.authorizations.add(self.headers.get("Authorization"))
        fault = front.faults.pop(0) if front.faults and self.command in ("PUT", "POST") else None
        if isinstance(fault, int):
            return self.answer(fault, [], json.dumps({"error": {"message": "Not now.\nMore lines"}}).encode())
        headers = {name: text for name, text in self.headers.items() if not re.fullmatch(front.ignored, name)}
        behind = http.client.HTTPConnection("127.0.0.1", front.behind, timeout=60)
        try:
            behind.request(self.command, re.sub(front.ignored, "", self.path), body, headers)
            response = behind.getresponse()
            data = response.read()
        finally:
            behind.close()
        return None if fault == "no answer" else self.answer(response.status, response.getheaders(), data)

    def answer(self, status, headers, data):
        self.send_response_only(status)
        for name, text in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection", "keep-alive"):
                self.send_header(name, text)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_PUT = do_POST = do_DELETE = forward


def sas_token(container, permission: str) -> str:
    from azure.storage.blob import generate_container_sas

    expiry = datetime.now(UTC) + timedelta(days=1)
    return generate_container_sas(
        AZURE_ACCOUNT, container.container_name, AZURE_KEY, None, permission, expiry
    )


@pytest.fixture(params=CONDITIONS)
def scheme(request):
    return request.param


@pytest.fixture
def at_port(scheme, request, monkeypatch):
    """Gives the URL of the store as reached at another port."""
    url = request.getfixturevalue(f"{scheme}_url")
    if scheme == "azblob":
        # A key would sign the headers that the forwarder drops.
        monkeypatch.delenv("AZURE_STORAGE_KEY")
        monkeypatch.setenv(
            "AZURE_STORAGE_SAS_TOKEN", sas_token(request.getfixturevalue("container"), "rcwdl")
        )

    def reach(port: int) -> str:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        return re.sub(r":\d+$", f":{port}", url)

    return reach


@pytest.fixture
def front(scheme, at_port, request):
    """A forwarder in front of the server. `store_url` leads through it."""
    with running(web_server(Forwarder)) as server:
        server.behind = request.getfixturevalue("gcs_port" if scheme == "gs" else "azurite_port")
        server.ignored, server.faults, server.authorizations = "^$", [], set()
        server.store_url = at_port(server.server_address[1])
        yield server


@pytest.mark.parametrize("which", [0, 1], ids=["absent", "unchanged"])
def test_a_server_that_ignores_a_condition_is_refused_and_nothing_is_left(scheme, front, which):
    name, front.ignored = list(CONDITIONS[scheme].items())[which]
    state = StoreBackend.open(front.store_url).stack("shop", "dev")

    with pytest.raises(StoreError, match=f"ignores {name} on writes"):
        state.lock().acquire()

    assert state.store.listing(".pulumi") == {}


def test_a_conditional_write_whose_answer_was_lost_still_wins(front):
    store = open_store(front.store_url)
    front.faults = ["no answer"]
    assert store.put_if(KEY, b"mine", None) == store.get(KEY).tag
    front.faults = ["no answer"]
    assert store.put_if(KEY, b"another's", None) is None
    assert front.faults == []


def test_a_busy_server_is_asked_again_and_a_refusal_is_one_line(scheme, front):
    store = open_store(front.store_url)
    front.faults = [429 if scheme == "gs" else 503]
    store.put(KEY, b"1")
    front.faults = [403]
    with pytest.raises(StoreError, match=rf"^can't write {scheme}://\w+/team/{KEY}: [^\n]+\Z"):
        store.put(KEY, b"2")
    assert store.get(KEY).data == b"1"


def test_a_missing_bucket_is_an_error_and_never_an_empty_store(scheme, request):
    store = open_store(request.getfixturevalue(f"{scheme}_url").replace("//state", "//absent"))
    for attempt in (
        lambda: store.get(KEY),
        lambda: store.listing(".pulumi"),
        lambda: store.put_if(KEY, b"", None),
    ):
        with pytest.raises(StoreError, match=r"no such bucket|ContainerNotFound"):
            attempt()


def test_a_server_that_is_down_is_one_line_without_the_token(at_port):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match="Connection refused") as raised:
            open_store(at_port(deaf.getsockname()[1])).get(KEY)
    assert not re.search(r"\n|sig=", str(raised.value))


@pytest.mark.parametrize("scheme", ["gs"])
def test_a_google_access_token_is_sent_unless_the_url_says_anonymous(front, monkeypatch):
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    monkeypatch.delenv("GOOGLE_CREDENTIALS")
    monkeypatch.setenv("API_ENDPOINT_OVERRIDE", front.url)
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "fake-token")
    store = open_store(front.store_url)
    store.put(KEY, b"1")
    assert front.authorizations == {"Bearer fake-token"}

    front.faults = [401]
    with pytest.raises(StoreError, match="refused or have expired"):
        store.put(KEY, b"2")

    front.authorizations.clear()
    for option in "anonymous=true", "access_id=-":
        assert open_store(f"{front.store_url}?{option}").get(KEY).data == b"1"
    assert front.authorizations == {None}


def test_each_of_azures_credentials_reaches_the_same_blobs(azblob_url, container, monkeypatch):
    open_store(azblob_url).put(KEY, b"1")
    container.upload_blob("team/.pulumi/stacks/shop", b"", metadata={"hdi_isfolder": "true"})
    assert container.download_blob(f"team/{KEY}").readall() == b"1"
    monkeypatch.delenv("AZURE_STORAGE_ACCOUNT")
    monkeypatch.delenv("AZURE_STORAGE_KEY")

    place, endpoint = azblob_url.partition("?")[0], container.url.rpartition("/")[0]
    connection = f"AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};BlobEndpoint={endpoint}"
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection)
    assert list(open_store(place).listing(".pulumi/stacks")) == [KEY]
    with pytest.raises(StackdeckError, match=f'the connection string is for "{AZURE_ACCOUNT}"'):
        open_store(f"{place}?storage_account=another")

    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", "?" + sas_token(container, "rl"))
    reader = open_store(azblob_url)
    assert reader.get(KEY).data == b"1"
    with pytest.raises(StoreError, match="AuthorizationPermissionMismatch"):
        reader.put(KEY, b"2")


@pytest.mark.parametrize(
    ("key", "message"), [("d3Jvbmc=", "Authorization"), ("not base64!", "AZURE_STORAGE_KEY")]
)
def test_a_wrong_azure_key_is_named_and_not_shown(azblob_url, monkeypatch, key, message):
    monkeypatch.setenv("AZURE_STORAGE_KEY", key)
    with pytest.raises(StoreError, match=message) as raised:
        open_store(azblob_url).get(KEY)
    assert key not in str(raised.value)


def test_a_login_without_credentials_is_one_line_and_a_hint(scheme, tmp_path, home):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        url = "gs://state" if scheme == "gs" else f"azblob://state?storage_account=shop&domain={address}"
        done = Shop(tmp_path / "shop").run(
            "login", url, status=1, env={"API_ENDPOINT_OVERRIDE": f"http://{address}"}
        )
    error, hint = done.stderr.splitlines()
    assert "credential" in error.lower()
    assert ("gcloud auth" if scheme == "gs" else "az login") in hint
    assert not list(home.rglob("login.json"))
