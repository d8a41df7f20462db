"""Credential plugins, the programs through which most hosted clusters log a user in.

The official client would let a plugin read the workbench's stdin, and would continue without credentials if it failed.
"""

import base64
import json
import os
import re
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import MASK
from engine.secrets.masking import mask_known_secrets
from engine.support.attached import run_attached
from engine.support.notices import NOTICES

_TIMEOUT_SECONDS = 120
# A plugin that has printed something may be waiting for the user, for as long as a device code is valid.
_LOGIN_TIMEOUT_SECONDS = 900
_MAX_LINES_SHOWN = 40
_ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|[\x00-\x1f\x7f-\x9f]")
_MARGIN = timedelta(seconds=30)
_EXTENSION = "client.authentication.k8s.io/exec"


class CredentialPlugin:
    """Every method blocks, and any thread may call."""

    def __init__(self, settings: dict[str, Any], cluster: dict[str, Any]) -> None:
        self._settings = settings
        self._cluster = cluster
        self._lock = threading.Lock()
        self._log_in()

    def user(self, refused: dict[str, str] | None = None) -> dict[str, str]:
        """Return the credentials as a kubeconfig's user. The plugin runs once, however many requests were `refused`."""
        with self._lock:
            if refused is self._user or (self._expiry and self._expiry - _MARGIN < datetime.now(UTC)):
                self._log_in()
            return self._user

    def _log_in(self) -> None:
        status = self._run()
        files = {"client-certificate-data": "clientCertificateData", "client-key-data": "clientKeyData"}
        self._user: dict[str, str] = ({"token": str(status["token"])} if status.get("token") else {}) | {
            name: base64.b64encode(str(status[key]).encode()).decode()
            for name, key in files.items()
            if status.get(key)
        }
        self._expiry = None
        with suppress(TypeError, ValueError):
            self._expiry = datetime.fromisoformat(status.get("expirationTimestamp", "")).astimezone(UTC)

    def _run(self) -> dict[str, Any]:
        settings = self._settings
        name = f'the credential plugin "{settings["command"]}"'
        hint = "Check that `kubectl get namespaces` can log in."
        environment = {each["name"]: str(each["value"]) for each in settings.get("env") or ()}
        shown: list[str] = []

        def show(line: str) -> None:
            if (line := _ESCAPES.sub("", line).strip()) and len(shown) < _MAX_LINES_SHOWN:
                shown.append(line)
                words = MASK if mask_known_secrets(line) != line else line[:2000]
                NOTICES.warning("%s: %s", Path(settings["command"]).name, words)

        def timeout() -> int:
            return _LOGIN_TIMEOUT_SECONDS if shown else _TIMEOUT_SECONDS

        try:
            done = run_attached(
                [settings["command"], *map(str, settings.get("args") or ())],
                {**os.environ, **environment, "KUBERNETES_EXEC_INFO": json.dumps(self._exec_info())},
                timeout=timeout,
                on_error_line=show,
            )
        except TimeoutError:
            raise StackdeckError(f"{name} timed out after {timeout()} s", hint=hint) from None
        except OSError as error:
            advice = (settings.get("installHint") or "").strip() or hint
            raise StackdeckError(f"can't run {name}: {error.strerror}", hint=advice) from None
        if done.status:
            details = done.errors.strip()[-1000:] or f"status {done.status}"
            raise StackdeckError(f"{name} failed: {details}", hint=hint)
        try:
            return dict(json.loads(done.output)["status"])
        except (ValueError, KeyError, TypeError):
            raise StackdeckError(f"{name} printed no ExecCredential", hint=hint) from None

    def _exec_info(self) -> dict[str, Any]:
        spec: dict[str, Any] = {"interactive": False}
        if self._settings.get("provideClusterInfo"):
            extensions = {each["name"]: each["extension"] for each in self._cluster.get("extensions") or ()}
            spec["cluster"] = {key: value for key, value in self._cluster.items() if key != "extensions"}
            spec["cluster"]["config"] = extensions.get(_EXTENSION)
        return {"apiVersion": self._settings.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
