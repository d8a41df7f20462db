"""The API client of the supervisor and the simulated node.

It uses `http.client`, which ignores proxy variables and is much lighter than the official client in a daemon.
"""

import http.client
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing
from http import HTTPStatus
from pathlib import Path
from typing import Any

import orjson

Object = dict[str, Any]

JSON = "application/json"


class SandboxApiError(Exception):
    """The server refused, or (status 0) could not be reached."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class SandboxClient:
    """Safe to share between threads: each has its own connection."""

    def __init__(self, port: int, ca: Path, token: str) -> None:
        self._port = port
        self._tls = ssl.create_default_context(cafile=ca)
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": JSON,
            # The server takes the name of the field manager from this.
            "User-Agent": "sandbox-node",
        }
        self._threads = threading.local()

    def send(self, method: str, path: str, body: Object | None = None, *, accept: str = JSON) -> bytes:
        if not hasattr(self._threads, "connection"):
            self._threads.connection = self._connect(timeout=30)
        connection: http.client.HTTPSConnection = self._threads.connection
        try:
            return self._ask(connection, method, path, body, accept).read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            # The server closes a connection that has been idle, which shows only on its next use.
            try:
                return self._ask(connection, method, path, body, accept).read()
            except (OSError, http.client.HTTPException):
                connection.close()
                raise SandboxApiError(0, f"{method} {path}: {error!r}") from error

    def read(self, path: str, *, accept: str = JSON) -> Object:
        answer: Object = orjson.loads(self.send("GET", path, accept=accept))
        return answer

    def find(self, path: str) -> Object | None:
        try:
            return self.read(path)
        except SandboxApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def ensure(self, collection: str, body: Object) -> None:
        """Create an object, unless one with that name exists."""
        try:
            self.send("POST", collection, body)
        except SandboxApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    def stream(self, path: str, *, timeout: float, accept: str = JSON) -> Iterator[Object]:
        try:
            with closing(self._connect(timeout)) as connection:
                for line in self._ask(connection, "GET", path, None, accept):
                    yield orjson.loads(line)
        except (OSError, http.client.HTTPException, orjson.JSONDecodeError) as error:
            raise SandboxApiError(0, f"GET {path}: {error!r}") from error

    def _connect(self, timeout: float) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self._port, timeout=timeout, context=self._tls)

    def _ask(
        self, connection: http.client.HTTPConnection, method: str, path: str, body: Object | None, accept: str
    ) -> http.client.HTTPResponse:
        payload = None if body is None else orjson.dumps(body)
        connection.request(method, path, payload, {**self._headers, "Accept": accept})
        response = connection.getresponse()
        if response.status >= HTTPStatus.BAD_REQUEST:
            raise SandboxApiError(
                response.status, f"{method} {path}: {response.read().decode(errors='replace')}"
            )
        return response
