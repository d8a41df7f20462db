"""A stand-in for Azure Resource Manager on loopback, written from the models of Azure's SDK.

It has deployment stacks and what-if. The token comes from a script in place of `az`.
"""

import itertools
import json
import os
import re
import ssl
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from engine.operations.sdks import add_built_in_sdk
from engine.project.project import load_project
from engine.providers.bicep.compiler import PACKAGE
from engine.support.tools import install_package
from tests.support.arm_templates import Evaluation
from tests.support.key_services import JsonHandler, certificate_for
from tests.support.peer import FOLDER
from tests.support.serving import serving

SUBSCRIPTION = "00000000-1111-2222-3333-444444444444"
ROOT = f"/subscriptions/{SUBSCRIPTION}"
GROUP = f"{ROOT}/resourceGroups/rg"
_TOKEN = "not-a-real-token"
_ROUTE = re.compile(
    rf"({ROOT}(?:/resourceGroups/([^/]+))?)(?:/providers/Microsoft.Resources)?/(\w+)(?:/([^/]+))?(?:/(\w+))?",
    re.IGNORECASE,
)


def _error(code, message, **more):
    return {"code": code, "message": message, **more}


def _delta(before, after, path=""):
    if isinstance(before, dict) and isinstance(after, dict):
        return [each for key in after for each in _delta(before.get(key), after[key], f"{path}.{key}")]
    kind = "Create" if before is None else "Modify"
    change = {"path": path[1:], "propertyChangeType": kind, "before": before, "after": after}
    return [] if before == after else [change]


class Azure:
    def __init__(self):
        self.resources = {GROUP: {"id": GROUP, "location": "westeurope"}}
        self.stacks, self.requests, self.cancelled = {}, [], []
        self.failing = {}
        """A message for each name of a resource whose deployment fails."""
        self.unsupported = set()
        """The names of resources that what-if doesn't support."""
        self.is_held = False
        """While it is set, no deployment ends."""
        self.polled = threading.Event()
        self._sent, self._results, self._numbers = {}, {}, itertools.count()

    @property
    def names(self):
        return {id_.rpartition("/")[2] for id_ in self.resources} - {"rg"}

    def resource(self, name):
        return next(each for id_, each in self.resources.items() if id_.endswith(f"/{name}"))

    def answer(self, method, url, body):
        parts = urlsplit(url)
        path, query = parts.path, parse_qs(parts.query)
        self.requests.append((method, path))
        assert "api-version" in query
        scope, group, kind, name, action = _ROUTE.fullmatch(path).groups()
        scope = f"{ROOT}/resourceGroups/{group}" if group else ROOT
        if group and scope not in self.resources:
            return 404, {"error": _error("ResourceGroupNotFound", f"There is no resource group '{group}'.")}
        key = f"{scope}/providers/Microsoft.Resources/deploymentStacks/{name}"
        match method, kind, action:
            case "GET", "resources", None:
                return 200, {
                    "value": [{"id": each} for each in self.resources if each.startswith(f"{scope}/")]
                }
            case "GET", "operationresults", None:
                return 200, self._results.pop(name)
            case "POST", "deployments", "whatIf":
                assert group or body["location"]
                self._results[number := str(next(self._numbers))] = self._what_if(group, body["properties"])
                return 202, f"{ROOT}/operationresults/{number}?api-version=2022-09-01"
            case "POST", "deployments", "cancel":
                self.cancelled.append(name)
                return 200, {}
            case "GET", "deploymentStacks", None if not name:
                prefix = key.rpartition("/")[0]
                return 200, {"value": [each for id_, each in self.stacks.items() if id_.startswith(prefix)]}
            case "PUT", "deploymentStacks", None:
                assert bool(group) != ("location" in body)
                return 201, self._accept(key, scope, group, body)
            case _, "deploymentStacks", _ if key not in self.stacks:
                return 404, {"error": _error("DeploymentStackNotFound", "There is no such deployment stack.")}
            case "POST", "deploymentStacks", "exportTemplate":
                return 200, {"template": self._sent[key][1]["template"]}
            case "DELETE", "deploymentStacks", None:
                if query["unmanageAction.Resources"] == ["delete"]:
                    self._delete(self._managed(key))
                del self.stacks[key]
                return 200, {}
            case "GET", "deploymentStacks", None:
                if self.stacks[key]["properties"]["provisioningState"] == "deploying":
                    self.polled.set() if self.is_held else self._deploy(key)
                return 200, self.stacks[key]
        raise NotImplementedError(f"{method} {path}")

    def _managed(self, key):
        return (
            [each["id"] for each in self.stacks[key]["properties"]["resources"]] if key in self.stacks else []
        )

    def _delete(self, ids):
        prefixes = tuple(f"{each}/" for each in ids)
        self.resources = {
            id_: each for id_, each in self.resources.items() if not f"{id_}/".startswith(prefixes)
        }

    def _accept(self, key, scope, group, body):
        sent = body["properties"]
        self._sent[key] = group, sent
        properties = {
            "provisioningState": "deploying",
            "deploymentId": f"{scope}/providers/Microsoft.Resources/deployments/d{next(self._numbers)}",
            "resources": [{"id": each, "status": "managed"} for each in self._managed(key)],
            **{name: sent[name] for name in ("actionOnUnmanage", "denySettings")},
        }
        name = key.rpartition("/")[2]
        self.stacks[key] = {"id": key, "name": name, "tags": body.get("tags"), "properties": properties}
        return self.stacks[key]

    def _deploy(self, key):
        (group, sent), properties, had = self._sent[key], self.stacks[key]["properties"], self._managed(key)
        found = Evaluation(sent["template"], sent["parameters"], ROOT, group, what_if=False)
        failed = {
            id_: self.failing[each["name"]]
            for id_, each in found.resources.items()
            if each["name"] in self.failing
        }
        made = {id_: each | {"etag": "1"} for id_, each in found.resources.items() if id_ not in failed}
        self.resources |= made
        gone = [each for each in had if each not in made]
        properties["resources"] = [
            {"id": each, "status": "managed"} for each in [*made, *(gone if failed else ())]
        ]
        if failed:
            [(id_, message)] = failed.items()
            error = _error("DeploymentScriptError", message)
            error = _error("ResourceDeploymentFailure", "The resource failed.", target=id_, details=[error])
            for code in "DeploymentFailed", "DeploymentFailed", "DeploymentStackDeploymentFailed":
                error = _error(code, "At least one operation failed.", details=[error])
            properties |= {"provisioningState": "failed", "error": error}
            return
        deletes = sent["actionOnUnmanage"]["resources"] == "delete"
        self._delete(gone if deletes else [])
        properties["deletedResources" if deletes else "detachedResources"] = [{"id": each} for each in gone]
        properties |= {"provisioningState": "succeeded", "outputs": found.outputs}

    def _what_if(self, group, sent):
        found = Evaluation(sent["template"], sent["parameters"], ROOT, group, what_if=True)
        changes = [
            {"resourceId": id_, "changeType": "Ignore", "before": each, "after": each}
            for id_, each in self.resources.items()
            if id_ not in found.resources and f"/resourceGroups/{group}/" in id_
        ]
        for id_, after in found.resources.items():
            change = {"changeType": "Create", "after": after}
            if after["name"] in self.unsupported:
                change = {"changeType": "Unsupported", "unsupportedReason": "Its provider has no what-if."}
            elif before := self.resources.get(id_):
                delta = _delta(before, after)
                change |= {"changeType": "Modify" if delta else "NoChange", "before": before, "delta": delta}
            changes.append({"resourceId": id_, **change})
        diagnostics = [
            _error("NestedDeploymentShortCircuited", "A module was skipped.", level="Warning", target=each)
            for each in found.skipped
        ]
        return {"status": "Succeeded", "properties": {"changes": changes, "diagnostics": diagnostics}}


def handler_for(service):
    lock = threading.Lock()

    class Handler(JsonHandler):
        protocol_version = "HTTP/1.0"

        def do_GET(self):
            body = self.body()
            if self.headers["Authorization"] != f"Bearer {_TOKEN}":
                return self.answer(
                    401, {"error": _error("InvalidAuthenticationToken", "The token is wrong.")}
                )
            with lock:
                status, answer = service.answer(self.command, self.path, json.loads(body or "null"))
                if status == 202:
                    return self.answer(202, {}, Location=f"{service.endpoint}{answer}")
                return self.answer(status, answer)

        do_PUT = do_POST = do_DELETE = do_GET

    return Handler


def prepare(folder: Path, stackdeck_home: Path):
    """Return the server's TLS context, and the variables with which a client reaches it and nothing else."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem := certificate_for(folder, "localhost"))
    token = json.dumps({"accessToken": _TOKEN, "expires_on": 2**33})
    (folder / "az").write_text(f"#!/bin/sh\necho '{token}'\n")
    (folder / "az").chmod(0o755)
    prefix = install_package(PACKAGE, FOLDER)
    (stackdeck_home / "tools").mkdir(parents=True, exist_ok=True)
    (stackdeck_home / "tools" / prefix.name).symlink_to(prefix)
    return tls, {
        "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
        "REQUESTS_CA_BUNDLE": str(pem),
        "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
        "AZURE_SUBSCRIPTION_ID": SUBSCRIPTION,
        **dict.fromkeys(["no_proxy", "NO_PROXY"], "localhost,127.0.0.1"),
    }


@pytest.fixture
def azure(offline_shop, tmp_path_factory, monkeypatch, home):
    """`offline_shop` gets the package `stackdeck_bicep`, and this endpoint."""
    service = Azure()
    tls, environment = prepare(tmp_path_factory.mktemp("azure"), home / "stackdeck")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    add_built_in_sdk(load_project(offline_shop.folder), "bicep")
    with serving(handler_for(service), tls) as url:
        service.endpoint = url.replace("127.0.0.1", "localhost")
        with (offline_shop.folder / "Pulumi.dev.yaml").open("a") as file:
            file.write(f"config:\n  bicep:endpoint: {service.endpoint}\n")
        yield service


if __name__ == "__main__":
    install_package(PACKAGE, FOLDER)
