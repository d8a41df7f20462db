"""Requests to one API server, as raw JSON."""

import asyncio
import contextvars
import re
import ssl
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias
from urllib.parse import quote, urlencode

import orjson
import urllib3

from engine.kube.kubeconfig import Access
from engine.kube.transport import CONNECTIONS, Transport
from engine.model import deep_json
from engine.model.errors import OutcomeUnknownError, StackdeckError
from engine.support.tasks import mark_error_retrieved

Object: TypeAlias = dict[str, Any]

JSON = "application/json"
ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

_ATTEMPTS = 4
# A server that answers 429 is up, and says when to retry.
_ATTEMPTS_WHEN_BUSY = 10
_MAX_RETRY_AFTER = 30
_PAGE = 500
# kube-apiserver has no setting for this. It closes the connection on a larger request, often before its answer is read.
_MAX_BODY_BYTES = 3 * 1024 * 1024
# The server answers these refusals with 500 too. They come before it stores anything.
_REFUSED_WITH_500 = re.compile(
    r"failed to create typed|failed to create manager|failed to convert new object|failed calling webhook"
    r"|admission webhook .* denied|request is too large|larger than max"
)
_NEVER_SENT = (urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.ProxyError)
# The server reads an apply as YAML, which forbids or folds these characters where JSON allows them.
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class ApiError(StackdeckError):
    """The server rejected a request."""

    def __init__(self, code: int, status: Object, retry_after: float | None = None) -> None:
        self.code = code
        self.retry_after = retry_after
        """The seconds for which the server asked to be left alone."""
        self.follows_lost_answer = False
        """An earlier attempt at this write may have taken effect, and be the reason for this answer."""
        self.text: str = status.get("message") or f"the server answered {code}"
        self.details: Object = status.get("details") or {}
        self.causes: list[Object] = self.details.get("causes") or []
        if code == 401:
            super().__init__("the cluster doesn't accept the kubeconfig's credentials", hint="Log in again.")
        else:
            super().__init__(self.text)


class UnavailableError(StackdeckError):
    """The server didn't answer, or asked to retry later. Nothing was changed."""


class UnreachableError(UnavailableError):
    """No connection could be made."""


class ServerError(ApiError, UnavailableError):
    """The server kept answering a read or a dry run with 500."""


def outcome_unknown(problem: str) -> OutcomeUnknownError:
    return OutcomeUnknownError(problem, hint="The change may have been made. Run `stackdeck recover`.")


@dataclass(frozen=True, slots=True)
class ApiResource:
    """The API paths of one kind."""

    api_version: str
    plural: str
    namespaced: bool

    @property
    def everywhere(self) -> str:
        return f"{group_path(self.api_version)}/{self.plural}"

    def path(self, namespace: str, name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if self.namespaced else ""
        return f"{group_path(self.api_version)}{scope}/{self.plural}/{quote(name, safe='')}".removesuffix("/")


PODS = ApiResource("v1", "pods", namespaced=True)
EVENTS = ApiResource("v1", "events", namespaced=True)


def group_path(api_version: str) -> str:
    return f"/apis/{quote(api_version)}" if "/" in api_version else f"/api/{quote(api_version)}"


def typed_items(page: Object) -> list[Object]:
    """Return the items of a list with their apiVersion and kind, which the server leaves out."""
    type_ = {"apiVersion": page.get("apiVersion"), "kind": page.get("kind", "").removesuffix("List")}
    return [type_ | item for item in page["items"]]


def json_for_yaml(value: Object) -> bytes:
    return _NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", deep_json.dumps(value).decode()).encode()


class KubeClient:
    def __init__(self, access: Access) -> None:
        self.access = access
        self._transport = Transport(access)
        self._threads = ThreadPoolExecutor(CONNECTIONS, thread_name_prefix="kubernetes")
        self._slots = asyncio.Semaphore(CONNECTIONS)
        self._busy_until = 0.0
        self._kinds: dict[str, dict[str, ApiResource]] = {}
        self._discovering: dict[str, asyncio.Task[dict[str, ApiResource]]] = {}

    def close(self) -> None:
        for task in self._discovering.values():
            task.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._transport.close()

    def forget(self) -> None:
        """Drop cached discovery, since a kind may have been removed, or added again with another scope."""
        self._kinds.clear()

    async def resource(self, api_version: str, kind: str) -> ApiResource | None:
        """Look up a kind. None if the server lacks it, which is never cached, since a CRD may be about to add it."""
        if known := self._kinds.get(api_version, {}).get(kind):
            return known
        # An answer that was already on its way may be older than the kind, so only a kind that it has counts.
        if api_version in self._discovering and (known := (await self._discovery(api_version)).get(kind)):
            return known
        return (await self._discovery(api_version)).get(kind)

    def _discovery(self, api_version: str) -> asyncio.Future[dict[str, ApiResource]]:
        """Ask for an API version's kinds, or share the request that is on its way."""

        async def discover() -> dict[str, ApiResource]:
            try:
                return await self.kinds(api_version)
            finally:
                del self._discovering[api_version]

        if api_version not in self._discovering:
            task = self._discovering[api_version] = asyncio.create_task(discover())
            task.add_done_callback(mark_error_retrieved)
        return asyncio.shield(self._discovering[api_version])

    async def kinds(self, api_version: str) -> dict[str, ApiResource]:
        listed = await self.get(group_path(api_version)) or {}
        self._kinds[api_version] = {
            each["kind"]: ApiResource(api_version, each["name"], each["namespaced"])
            for each in listed.get("resources") or ()
            if "/" not in each["name"]
        }
        return self._kinds[api_version]

    async def version(self) -> str:
        return str((await self._request("GET", "/version", {}))["gitVersion"])

    async def get(self, path: str, *, accept: str = JSON, **query: str) -> Object | None:
        try:
            return await self._request("GET", path, query, accept=accept)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    async def log(self, pod: str, container: str, lines: int, *, previous: bool) -> str:
        """Return the end of a container's log. It only explains a failure, so it is empty if it can't be read."""
        query = {"container": container, "tailLines": lines, "limitBytes": 1 << 16, "previous": previous}
        return (await self._body_or_nothing(f"{pod}/log?{urlencode(query)}")).decode(errors="replace")

    async def last_state(self, path: str, seen: Object) -> Object | None:
        """Return a deleted object as it was at its deletion, if the server still has its changes since `seen`."""
        collection, _, name = path.rpartition("/")
        query = {
            "watch": "true",
            "fieldSelector": f"metadata.name={name}",
            "resourceVersion": seen["metadata"]["resourceVersion"],
            "timeoutSeconds": 1,
        }
        lines = (await self._body_or_nothing(f"{collection}?{urlencode(query)}")).splitlines()
        events = map(parse_response, lines)
        return next((event["object"] for event in events if event.get("type") == "DELETED"), None)

    async def _body_or_nothing(self, url: str) -> bytes:
        send = partial(self._transport.send, "GET", url, {}, timeout=10)
        with suppress(urllib3.exceptions.HTTPError, StackdeckError):
            answer = await asyncio.get_running_loop().run_in_executor(self._threads, send)
            if answer.status == 200:
                return answer.data
        return b""

    async def items(self, path: str, *, accept: str = JSON, **query: str) -> list[Object]:
        items: list[Object] = []
        async for page, is_first in self.pages(path, size=None, accept=accept, **query):
            if is_first:
                items.clear()
            items += page["items"]
        return items

    async def pages(
        self, path: str, *, size: int | None = None, accept: str = JSON, **query: str
    ) -> AsyncIterator[tuple[Object, bool]]:
        """Yield a collection's pages, each with whether it is the first. A second first page replaces all before it."""
        paging = {"limit": str(min(size or _PAGE, _PAGE))}
        while True:
            try:
                page = await self.get(path, accept=accept, **query, **paging) or {"metadata": {}}
            except ApiError as error:
                if error.code != 410 or "continue" not in paging:
                    raise
                # The continue token has expired. Start again with one unpaged request, which can't expire.
                paging = {}
                continue
            page["items"] = page.get("items") or []
            yield page, "continue" not in paging
            if not (token := page["metadata"].get("continue")):
                return
            paging["continue"] = token

    async def apply(self, path: str, body: Object, manager: str, *, force: bool, dry_run: bool) -> Object:
        query = {"fieldManager": manager, "fieldValidation": "Strict", "force": str(force).lower()}
        return await self._request(
            "PATCH",
            path,
            query | {"dryRun": "All"} if dry_run else query,
            json_for_yaml(body),
            "application/apply-patch+yaml",
        )

    async def merge(self, path: str, patch: Object, manager: str, *, dry_run: bool) -> Object:
        query = {"fieldManager": manager} | ({"dryRun": "All"} if dry_run else {})
        return await self._request(
            "PATCH", path, query, deep_json.dumps(patch), "application/merge-patch+json"
        )

    async def create(self, collection: str, body: Object, manager: str, *, dry_run: bool) -> Object:
        """Create an object. `body` must have its name, so that a repeated request can't make a second one."""
        query = {"fieldManager": manager} | ({"dryRun": "All"} if dry_run else {})
        return await self._request("POST", collection, query, deep_json.dumps(body))

    async def delete(self, path: str, options: Object) -> Object:
        try:
            return await self._request("DELETE", path, {}, orjson.dumps(options))
        except OutcomeUnknownError:
            with suppress(StackdeckError):
                live = await self.get(path)
                if live is None or "deletionTimestamp" in live["metadata"]:
                    return live or {}
            raise

    async def _request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        body: bytes | None = None,
        media: str = JSON,
        accept: str = JSON,
    ) -> Object:
        """Send a request, with retries. Every request that Stackdeck makes is safe to repeat.

        A write that may have taken effect ends in `OutcomeUnknownError`. The exceptions are 404 and 409, which tell
        the caller what has become of the object: they are an `ApiError` with `follows_lost_answer`.
        """
        if body and len(body) > _MAX_BODY_BYTES:
            raise StackdeckError(
                f"the object is {len(body) / 2**20:,.1f} MiB, and Kubernetes takes at most 3 MiB in a request",
                hint="Keep large data in a volume, an image or a bucket.",
            )
        send = partial(
            contextvars.copy_context().run,
            self._transport.send,
            method,
            f"{path}{'?' if query else ''}{urlencode(query)}",
            {"Accept": accept, "Content-Type": media},
            body=body,
            timeout=urllib3.Timeout(connect=5, read=self.access.limits.timeout),
        )
        writes = method != "GET" and "dryRun" not in query
        attempts = _Attempts()
        try:
            return await self._send_until_answered(send, attempts)
        except StackdeckError as error:
            if not (writes and attempts.may_have_arrived):
                raise
            if isinstance(error, ApiError) and error.code in (404, 409):
                error.follows_lost_answer = True
                raise
            if isinstance(error, UnavailableError):
                raise outcome_unknown(str(error)) from error
            raise outcome_unknown(
                f"one attempt's outcome is unknown, and the retry failed: {error}"
            ) from error

    async def _send_until_answered(
        self, send: Callable[[], urllib3.BaseHTTPResponse], attempts: "_Attempts"
    ) -> Object:
        while True:
            attempts.count += 1
            pause, max_attempts = attempts.pause, _ATTEMPTS
            try:
                answer = await self._send_when_welcome(send, attempts)
            except urllib3.exceptions.HTTPError as error:
                failure = self._no_answer(error)
                if isinstance(error, _NEVER_SENT) or isinstance(
                    _root_cause(error), ssl.SSLCertVerificationError
                ):
                    max_attempts = 2
                else:
                    attempts.may_have_arrived = True
            else:
                document = parse_response(answer.data)
                if answer.status < 400 and document.keys().isdisjoint(("kind", "openapi", "gitVersion")):
                    attempts.may_have_arrived |= answer.status < 300
                    raise StackdeckError(
                        f"the server at {self.access.server} is not a Kubernetes API server",
                        hint=f'Check the server of the context "{self.access.context}".',
                    )
                if answer.status < 300:
                    return document
                refusal = ApiError(answer.status, document)
                if answer.status == 429:
                    max_attempts = _ATTEMPTS_WHEN_BUSY
                elif answer.status < 500 or _REFUSED_WITH_500.search(refusal.text):
                    raise refusal
                else:
                    attempts.may_have_arrived = True
                problem = f"the cluster at {self.access.server} is unavailable: {refusal}"
                failure = (
                    ServerError(500, document)
                    if answer.status == 500
                    else UnavailableError(problem, hint=self._hint)
                )
                pause = pause if (asked := retry_after(answer)) is None else asked
            if attempts.count >= max_attempts:
                raise failure
            await asyncio.sleep(pause)

    async def _send_when_welcome(
        self, send: Callable[[], urllib3.BaseHTTPResponse], attempts: "_Attempts"
    ) -> urllib3.BaseHTTPResponse:
        """Send, and again after each 429. A request keeps its slot while it waits, so no other is sent in its place."""
        async with self._slots:
            while True:
                await self._throttle()
                answer = await asyncio.get_running_loop().run_in_executor(self._threads, send)
                if answer.status != 429 or attempts.count >= _ATTEMPTS_WHEN_BUSY:
                    return answer
                await asyncio.sleep(attempts.pause if (asked := retry_after(answer)) is None else asked)
                attempts.count += 1

    def _no_answer(self, error: urllib3.exceptions.HTTPError) -> UnavailableError:
        # Where a certificate or a proxy is at fault, the cluster may well be there.
        is_unreachable = (
            isinstance(error, urllib3.exceptions.ConnectTimeoutError) and not self.access.endpoint.proxy
        )
        kind = UnreachableError if is_unreachable else UnavailableError
        return kind(f"can't reach the cluster at {self.access.server}: {_cause(error)}", hint=self._hint)

    @property
    def _hint(self) -> str:
        return f'Check that it is up, and that "{self.access.context}" is the context you mean.'

    async def _throttle(self) -> None:
        """Wait for the rate limit: a token bucket, stored as the time at which it would be full again."""
        limits, now = self.access.limits, time.monotonic()
        if limits.qps:
            self._busy_until = max(self._busy_until, now) + 1 / limits.qps
            if (wait := self._busy_until - now - limits.burst / limits.qps) > 0:
                await asyncio.sleep(wait)


@dataclass(slots=True)
class _Attempts:
    count: int = 0
    may_have_arrived: bool = False

    @property
    def pause(self) -> float:
        return min(0.1 * self.count**2, 5)


def retry_after(answer: urllib3.BaseHTTPResponse) -> float | None:
    """Return the seconds of a Retry-After header, within a limit. A proxy may give a date."""
    try:
        return min(urllib3.Retry().parse_retry_after(answer.headers["Retry-After"]), _MAX_RETRY_AFTER)
    except (KeyError, ValueError, OverflowError, urllib3.exceptions.InvalidHeader):
        return None


def parse_response(data: bytes) -> Object:
    try:
        return dict(orjson.loads(data))
    except (ValueError, TypeError):
        return {"message": data[:300].decode(errors="replace").strip()}


def _root_cause(error: BaseException) -> BaseException:
    while deeper := error.__cause__ or next(
        (each for each in error.args if isinstance(each, Exception)), None
    ):
        error = deeper
    return error


def _cause(error: BaseException) -> str:
    root = _root_cause(error)
    if isinstance(root, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({root.verify_message})"
    return getattr(root, "strerror", None) or str(root)
