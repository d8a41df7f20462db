"""A stand-in for Pulumi Cloud on loopback, with the endpoints that the pulumi CLI calls in a stack's life.

The paths and the JSON are those of Pulumi's client. What the service does with them is inferred, and strict where
that is in doubt: a renewal replaces the lease's token, and a checkpoint is not kept verbatim.
"""

import base64
import gzip
import json
import os
import re
import threading
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.support import planted
from tests.support.serving import serving

TOKEN = "pul-0000fake0000token"
USER = "ada"
ORGANIZATIONS = (USER, "acme")

_STACKS_PER_PAGE = 2
_DEPLOYMENT_FIELDS = ("manifest", "secrets_providers", "resources", "pending_operations", "metadata")
_WITH_LEASE = ("checkpoint", "renew_lease", "complete", "events/batch")


class Refusal(Exception):
    """Takes a status and a message."""


@dataclass
class Update:
    kind: str
    request: dict
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    version: int = 0
    result: str = "not-started"
    token: str = ""
    started: int = 0
    ended: int = 0
    deployment: dict | None = None
    events: list = field(default_factory=list)

    def info(self):
        summaries = (each["summaryEvent"] for each in self.events if "summaryEvent" in each)
        metadata = self.request.get("metadata") or {}
        return {
            "kind": self.kind,
            "startTime": self.started,
            "endTime": self.ended,
            "message": metadata.get("message", ""),
            "environment": metadata.get("environment") or {},
            "config": self.request.get("config") or {},
            "result": self.result,
            "version": self.version,
            "resourceChanges": next(summaries, {}).get("resourceChanges"),
        }


@dataclass
class Stack:
    tags: dict
    deployment: dict | None = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    key: AESGCM = field(default_factory=lambda: AESGCM(os.urandom(32)))
    updates: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    config: dict | None = None

    @property
    def running(self):
        return next((each for each in self.history[-1:] if each.result == "in-progress"), None)

    def begin(self, update):
        if self.running:
            raise Refusal(409, "Conflict: Another update is currently in progress.")
        self.history.append(update)
        update.version, update.deployment = len(self.history), self.deployment

    def store(self, update, document):
        if document["version"] != 3:
            raise Refusal(400, "Bad Request: unsupported deployment version")
        kept = {name: value for name, value in document["deployment"].items() if name in _DEPLOYMENT_FIELDS}
        self.deployment = update.deployment = json.loads(json.dumps(kept, sort_keys=True))

    def set_tags(self, tags):
        if not all(re.fullmatch(r"[\w.:-]{1,40}", name) and len(text) <= 256 for name, text in tags.items()):
            raise Refusal(400, "Bad Request: invalid tag")
        self.tags = tags

    def encrypt(self, text):
        nonce = os.urandom(12)
        return base64.b64encode(nonce + self.key.encrypt(nonce, base64.b64decode(text), None)).decode()

    def decrypt(self, text):
        try:
            data = base64.b64decode(text)
            return base64.b64encode(self.key.decrypt(data[:12], data[12:], None)).decode()
        except (ValueError, InvalidTag):
            raise Refusal(400, "Bad Request: invalid ciphertext") from None


class PulumiCloud:
    def __init__(self):
        self.url = ""
        self.stacks = {}
        """By `ORGANIZATION/PROJECT/STACK`."""
        self.requests = []
        """Each method and path."""
        self.unknown = []
        self.suggested_organization = ""
        self.required_policies = []
        self.capabilities = ["batch-encrypt"]
        self.before = lambda method, path: None
        """Called for each request. It may raise a `Refusal`."""
        self.mutex = threading.RLock()

    def count(self, ending):
        return sum(path.endswith(ending) for _, path in self.requests)

    def answer(self, method, path, query, authorization, body):
        self.requests.append((method, path))
        self.before(method, path)
        if authorization != f"token {TOKEN}" and not path.endswith(_WITH_LEASE):
            raise Refusal(401, f"Unauthorized: {authorization}")
        match method, path.split("/")[2:]:
            case "GET", ["user"]:
                return {
                    "githubLogin": USER,
                    "organizations": [{"githubLogin": each} for each in ORGANIZATIONS],
                }
            case "GET", ["user", "organizations", "default"] if self.suggested_organization:
                return {"GitHubLogin": self.suggested_organization}
            case "GET", ["user", "organizations", "default"]:
                raise Refusal(404, "Not Found")
            case "GET", ["capabilities"]:
                return {"capabilities": [{"capability": each} for each in self.capabilities]}
            case "GET", ["user", "stacks"]:
                return self._list(query)
            case "HEAD", ["stacks", organization, project]:
                if any(name.startswith(f"{organization}/{project}/") for name in self.stacks):
                    return None
                raise Refusal(404, "Not Found")
            case "POST", ["stacks", organization, project]:
                return self._create(organization, project, body)
            case _, ["stacks", organization, project, stack, *rest]:
                name = f"{organization}/{project}/{stack}"
                if name not in self.stacks:
                    raise Refusal(404, f"Not Found: Stack '{name}' not found")
                if rest[:1] == ["update"] and rest[1:]:
                    return self._of_update(self.stacks[name], method, rest[1:], authorization, body)
                return self._of_stack(name, method, rest, query, body)
        raise LookupError

    def _list(self, query):
        found = []
        for name, stack in self.stacks.items():
            organization, project, short = name.split("/")
            if (query.get("organization", organization), query.get("project", project)) == (
                organization,
                project,
            ):
                count = len((stack.deployment or {}).get("resources") or ())
                found.append(
                    {
                        "orgName": organization,
                        "projectName": project,
                        "stackName": short,
                        "resourceCount": count,
                    }
                )
        start = int(query.get("continuationToken", 0))
        end = start + _STACKS_PER_PAGE
        return {"stacks": found[start:end]} | ({"continuationToken": str(end)} if found[end:] else {})

    def _create(self, organization, project, body):
        name = f"{organization}/{project}/{body['stackName']}"
        if organization not in ORGANIZATIONS:
            raise Refusal(403, f"Forbidden: you are not a member of '{organization}'")
        if name in self.stacks:
            raise Refusal(409, f"Conflict: Stack '{name}' already exists")
        self.stacks[name] = Stack(body.get("tags") or {}, (body.get("state") or {}).get("deployment"))
        return {}

    def _of_stack(self, name, method, rest, query, body):
        stack = self.stacks[name]
        match method, rest:
            case "GET", []:
                return self._describe(name)
            case "DELETE", []:
                if stack.running:
                    raise Refusal(409, "Conflict: Another update is currently in progress.")
                if (stack.deployment or {}).get("resources") and query.get("force") != "true":
                    raise Refusal(400, "Bad Request: Stack still contains resources.")
                del self.stacks[name]
                return None
            case "GET", ["export"]:
                return {"version": 3, "deployment": stack.deployment or {"manifest": _empty_manifest()}}
            case "GET", ["export", version]:
                if not 1 <= int(version) <= len(stack.history):
                    raise Refusal(404, "Not Found")
                return {"version": 3, "deployment": stack.history[int(version) - 1].deployment or {}}
            case "POST", ["import"]:
                update = Update("import", {}, result="succeeded", started=_now(), ended=_now())
                stack.begin(update)
                stack.store(update, body)
                stack.updates[update.id] = update
                return {"updateId": update.id}
            case "PATCH", ["tags"]:
                return stack.set_tags(body)
            case "POST", ["encrypt"]:
                return {"ciphertext": stack.encrypt(body["plaintext"])}
            case "POST", ["batch-encrypt"] if "batch-encrypt" in self.capabilities:
                return {"ciphertexts": list(map(stack.encrypt, body["plaintexts"]))}
            case "POST", ["decrypt"]:
                return {"plaintext": stack.decrypt(body["ciphertext"])}
            case "POST", ["batch-decrypt"]:
                return {"plaintexts": {each: stack.decrypt(each) for each in body["ciphertexts"] or ()}}
            case "POST", ["decrypt", "log-decryption" | "log-batch-decryption"]:
                return None
            case "GET", ["updates"]:
                size, page = int(query.get("pageSize", len(stack.history))), int(query.get("page", 1))
                return {
                    "updates": [each.info() for each in stack.history[::-1][(page - 1) * size : page * size]]
                }
            case "GET", ["updates", "latest"]:
                if not stack.history:
                    raise Refusal(404, "Not Found")
                return {"info": stack.history[-1].info()}
            case "POST", ["update" | "preview" | "refresh" | "destroy" as kind]:
                update = Update("preview" if body["options"]["dryRun"] else kind, body)
                stack.updates[update.id] = update
                return {"updateID": update.id, "requiredPolicies": self.required_policies}
        raise LookupError

    def _describe(self, name):
        stack = self.stacks[name]
        names = dict(zip(("orgName", "projectName", "stackName"), name.split("/"), strict=True))
        running = stack.running and {
            "kind": stack.running.kind,
            "author": USER,
            "started": stack.running.started,
        }
        return names | {
            "id": stack.id,
            "activeUpdate": stack.history[-1].id if stack.history else "",
            "currentOperation": running,
            "tags": stack.tags,
            "config": stack.config,
            "version": len(stack.history),
        }

    def _of_update(self, stack, method, rest, authorization, body):
        update, action = stack.updates[rest[0]], "/".join(rest[1:])
        is_leased = update.result == "in-progress" and authorization == f"update-token {update.token}"
        if action in _WITH_LEASE and not is_leased:
            raise Refusal(403, "Forbidden: The provided update token has expired.")
        match method, action:
            case "POST", "":
                if update.kind != "preview":
                    stack.begin(update)
                if body.get("tags"):
                    stack.set_tags(body["tags"])
                update.result, update.started, update.token = "in-progress", _now(), uuid.uuid4().hex
                return {"version": update.version, "token": update.token}
            case "GET", "":
                return {"status": update.result, "events": []}
            case "POST", "renew_lease":
                update.token = uuid.uuid4().hex
                return {"token": update.token}
            case "PATCH", "checkpoint":
                return stack.store(update, body)
            case "POST", "events/batch":
                return update.events.extend(body["events"])
            case "POST", "complete":
                update.result, update.ended = body["status"], _now()
                return None
            case "POST", "cancel":
                if update.result != "in-progress":
                    raise Refusal(409, "Conflict: The Update has already completed")
                update.result, update.ended = "failed", _now()
                return None
        raise LookupError


def _now():
    return int(time.time())


def _empty_manifest():
    return {"time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "magic": "", "version": ""}


def _handler(service):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def serve(self):
            url, data = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            data = gzip.decompress(data) if self.headers.get("Content-Encoding") == "gzip" else data
            if not url.path.endswith("encrypt"):
                planted.current().saw(f"a request to {url.path}", data)
            request = (
                url.path,
                dict(parse_qsl(url.query)),
                self.headers.get("Authorization"),
                json.loads(data or "{}"),
            )
            with service.mutex:
                try:
                    status, answer = 200, service.answer(self.command, *request)
                except Refusal as refusal:
                    status, answer = refusal.args[0], {"code": refusal.args[0], "message": refusal.args[1]}
                except LookupError:
                    service.unknown.append(f"{self.command} {url.path}")
                    status, answer = 404, {"code": 404, "message": "Not Found"}
                content = b"" if answer is None or self.command == "HEAD" else json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PATCH = do_DELETE = serve

    return Handler


@pytest.fixture
def pulumi_cloud(monkeypatch):
    """The backend, with a fake token. The test fails if anyone calls an endpoint that the stand-in lacks."""
    service = PulumiCloud()
    with serving(_handler(service)) as service.url:
        monkeypatch.setenv("PULUMI_BACKEND_URL", service.url)
        monkeypatch.setenv("PULUMI_ACCESS_TOKEN", TOKEN)
        monkeypatch.setattr("engine.state.cloud.client.RETRY_SECONDS", (0, 0))
        yield service
    assert not service.unknown
