"""A real API server for tests, and a way to look at it that shares no code with the providers."""

import asyncio
import base64
import http.client
import json
import os
import ssl
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from engine.sandbox import Sandbox
from engine.sandbox.processes import PROGRAMS

T = TypeVar("T")
Object = dict[str, Any]

CHECKOUT_TOOLS = Path(__file__).resolve().parents[2] / ".tools" / "bin"


class ClusterError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


class Cluster:
    """Raw JSON, as the kubeconfig's user, so these requests are in the audit log too.

    Their `userAgent` there is `Cluster.USER_AGENT`.
    """

    USER_AGENT = "stackdeck-tests"

    def __init__(self, kubeconfig: Path, token: str = "") -> None:
        self.kubeconfig = kubeconfig
        config = yaml.safe_load(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self._address = urlsplit(cluster["server"]).netloc
        self._token = token or config["users"][0]["user"]["token"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self._tls = ssl.create_default_context(cadata=authority)
        self._idle: list[http.client.HTTPSConnection] = []

    def get(self, path: str) -> Object | None:
        return self._unless_missing("GET", path)

    def items(self, path: str) -> list[Object]:
        return self._send("GET", path)["items"]

    def create(self, path: str, body: Object) -> Object:
        """`path` is the collection's."""
        return self._send("POST", path, body)

    def apply(self, path: str, body: Object, manager: str = "tests", force: bool = False) -> Object:
        """Server-side apply. `path` is the object's."""
        query = urlencode({"fieldManager": manager, "force": str(force).lower()})
        return self._send("PATCH", f"{path}?{query}", body, "application/apply-patch+yaml")

    def patch(self, path: str, body: Object, manager: str = "tests") -> Object:
        query = urlencode({"fieldManager": manager})
        return self._send("PATCH", f"{path}?{query}", body, "application/merge-patch+json")

    def delete(self, path: str) -> None:
        """Doesn't wait for the object to go, or mind if it has gone."""
        self._unless_missing("DELETE", path, {"propagationPolicy": "Background"})

    def namespace(self) -> str:
        """A new one, in which pods can be created at once."""
        name = f"test-{uuid.uuid4().hex[:10]}"
        self.create("/api/v1/namespaces", {"metadata": {"name": name}})
        account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
        wait_for(lambda: self.get(account), f"the service account of {name}")
        return name

    def _unless_missing(self, method: str, path: str, body: Object | None = None) -> Object | None:
        try:
            return self._send(method, path, body)
        except ClusterError as error:
            if error.status == 404:
                return None
            raise

    def _send(
        self, method: str, path: str, body: Object | None = None, content_type: str = "application/json"
    ) -> Object:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": content_type,
            "User-Agent": self.USER_AGENT,
        }
        # An apply is read as YAML, which has no surrogate escapes.
        payload = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        if method == "GET":
            status, text = self._read(path, headers)
        else:
            with closing(self._connect()) as connection:
                status, text = _exchange(connection, method, path, payload, headers)
        if status >= 400:
            raise ClusterError(status, f"{method} {path}: {text}")
        return json.loads(text)

    def _read(self, path: str, headers: dict[str, str]) -> tuple[int, str]:
        """Tests poll, and a handshake costs more than the request. So reads keep their connections."""

        def read_on(connection: http.client.HTTPSConnection) -> tuple[int, str]:
            answer = _exchange(connection, "GET", path, None, headers)
            self._idle.append(connection)
            return answer

        # None may be idle, or the server may have closed it.
        with suppress(IndexError, OSError, http.client.HTTPException):
            return read_on(self._idle.pop())
        return read_on(self._connect())

    def _connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self._address, timeout=60, context=self._tls)


def _exchange(
    connection: http.client.HTTPConnection,
    method: str,
    path: str,
    body: bytes | None,
    headers: dict[str, str],
) -> tuple[int, str]:
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def wait_for(predicate: Callable[[], T | None], what: str, timeout: float = 30) -> T:
    """The predicate's first true answer."""
    deadline = time.monotonic() + timeout
    while not (answer := predicate()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(0.05)
    return answer


async def until(condition: Callable[[], T | None], what: str = "a condition") -> T:
    """Like `wait_for`, but the event loop runs meanwhile. A real pod on a busy machine needs this long."""
    deadline = time.monotonic() + 150
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        await asyncio.sleep(0.05)
    return answer


@pytest.fixture(scope="session")
def tools_folder() -> Iterator[Path]:
    """Sets STACKDECK_TOOLS for the rest of the run, so that no test downloads anything."""
    folder = Path(os.environ.get("STACKDECK_TOOLS") or CHECKOUT_TOOLS).absolute()
    if missing := [name for name in PROGRAMS if not (folder / name).is_file()]:
        pytest.fail(f"{folder} lacks {', '.join(missing)}. Run: stackdeck tools install {folder}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STACKDECK_TOOLS", str(folder))
        yield folder


@pytest.fixture(scope="session")
def sandbox(tools_folder: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sandbox]:
    """Shared by all tests: keep to a namespace of your own, and don't stop it."""
    started = Sandbox(tmp_path_factory.mktemp("sandbox-home"))
    with pytest.MonkeyPatch.context() as patch:
        # A fixture of the test that happens to ask first may have changed the environment.
        patch.setenv("STACKDECK_TOOLS", str(tools_folder))
        started.start(tied=True)
    yield started
    started.stop()


@pytest.fixture(scope="session")
def cluster(sandbox: Sandbox) -> Cluster:
    return Cluster(sandbox.kubeconfig)
