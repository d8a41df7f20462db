"""Wires the controller together. Kopf logs in, watches the Stacks, posts the events and handles signals.

Its handlers for changes are not used: they keep their progress in annotations, for one active replica.
"""

import asyncio
import logging
import secrets
import socket
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from http import HTTPStatus
from typing import Any

import kopf
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from engine.gitops.cluster import STACKS, connect, require_definition
from engine.gitops.controller.announcer import Announcer
from engine.gitops.controller.jobs import JobLauncher
from engine.gitops.controller.options import ControllerOptions
from engine.gitops.controller.processes import ProcessLauncher
from engine.gitops.controller.reconciler import ControllerServices, Reconciler
from engine.gitops.controller.runner import RunLauncher
from engine.gitops.controller.webhook import Webhook
from engine.gitops.resource import GROUP, PLURAL, VERSION, StackObject
from engine.kube.client import ApiError, KubeClient
from engine.kube.kubeconfig import IN_CLUSTER, Access
from engine.kube.tls import verifying_like_kubectl
from engine.kube.transport import Transport
from engine.model.errors import StackdeckError

_log = logging.getLogger(__name__)


class Reconcilers:
    """A reconciler for each Stack."""

    def __init__(self, services: ControllerServices) -> None:
        self._services = services
        self._by_uid: dict[str, tuple[Reconciler, asyncio.Task[None]]] = {}

    def on_event(self, stack: StackObject, *, is_gone: bool) -> None:
        if stack.uid not in self._by_uid and not is_gone and not self._services.closing.is_set():
            reconciler = Reconciler(self._services, stack)
            task = asyncio.create_task(reconciler.run())
            task.add_done_callback(lambda _: self._remove(stack))
            self._by_uid[stack.uid] = reconciler, task
        if not is_gone:
            self._services.announcer.seen(stack)
        for reconciler, _ in self._by_uid.values():
            other = reconciler.stack
            is_related = stack.name in (other.name, *other.dependencies) or other.name in stack.dependencies
            if is_related and other.namespace == stack.namespace:
                reconciler.wake()

    def _remove(self, stack: StackObject) -> None:
        del self._by_uid[stack.uid]
        if all(each.stack.label != stack.label for each, _ in self._by_uid.values()):
            self._services.announcer.gone(stack)

    async def close(self) -> None:
        self._services.closing.set()
        for reconciler, _ in self._by_uid.values():
            reconciler.wake()
        await asyncio.gather(*(task for _, task in self._by_uid.values()), return_exceptions=True)


async def operate(options: ControllerOptions) -> None:
    """Run the controller until SIGINT or SIGTERM."""
    async with AsyncExitStack() as open_:
        api = await connect(options.sandbox)
        open_.callback(api.close)
        await require_definition(api)
        namespaces = await _watchable(api, options.namespaces)
        webhook = Webhook(*options.webhook) if options.webhook else None
        if webhook:
            open_.push_async_callback(webhook.close)
        announcer, ready = Announcer(webhook), asyncio.Event()
        identity = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        slots = asyncio.Semaphore(options.max_runs)
        reconcilers = Reconcilers(
            ControllerServices(api, _runner(api, options), announcer, identity, slots, asyncio.Event())
        )
        address = await open_.enter_async_context(_serving(options.listen, announcer.metrics, ready))
        where = ", ".join(namespaces) or "every namespace"
        _log.info(
            "watching the Stacks in %s of %s; /healthz and /metrics are at %s",
            where,
            api.access.server,
            address,
        )
        try:
            await kopf.operator(
                registry=_handlers(api.access, reconcilers),
                settings=_settings(identity),
                standalone=True,
                clusterwide=not namespaces,
                namespaces=namespaces,
                ready_flag=ready,
            )
        except Exception as error:
            # Kopf's classes for a watch that has failed are private.
            raise StackdeckError(
                f"can't watch the Stacks any more: {error}",
                hint="Check that the CRD and the controller's rights are still there, and start it again.",
            ) from error


async def _watchable(api: KubeClient, namespaces: Sequence[str]) -> list[str]:
    """Return the namespaces whose Stacks may be listed.

    For any other, Kopf would retry for a minute and then exit, so one deleted namespace would stop the work in all.
    """
    if not namespaces:
        await api.get(STACKS.everywhere, limit="1")
    found = list(namespaces)
    for namespace in namespaces:
        try:
            await api.get(STACKS.path(namespace), limit="1")
        except ApiError as error:
            found.remove(namespace)
            if error.code != HTTPStatus.FORBIDDEN or not found:
                raise
            _log.warning("leaving out %s until the next start: %s", namespace, error.text)
    return found


def _runner(api: KubeClient, options: ControllerOptions) -> RunLauncher:
    if options.stackdeck:
        return ProcessLauncher(api, options.stackdeck, options.timeout, sandbox=options.sandbox is not None)
    own_namespace = api.access.namespace if api.access.context == IN_CLUSTER else ""
    return JobLauncher(api, options.image, options.timeout, own_namespace)


class _ConnectionInfo(kopf.ConnectionInfo):
    def as_ssl_context(self) -> ssl.SSLContext:
        return verifying_like_kubectl(super().as_ssl_context())


def _handlers(access: Access, reconcilers: Reconcilers) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    def log_in(**_: Any) -> kopf.ConnectionInfo:
        scheme, _space, token = Transport(access).log_in().partition(" ")
        endpoint = access.endpoint
        return _ConnectionInfo(
            server=access.server,
            ca_path=endpoint.authority_file,
            insecure=not endpoint.verifies,
            scheme=scheme or None,
            token=token or None,
            certificate_path=endpoint.certificate_file,
            private_key_path=endpoint.key_file,
            proxy_url=endpoint.proxy,
        )

    @kopf.on.event(GROUP, VERSION, PLURAL, registry=registry)
    async def on_event(event: kopf.RawEvent, **_: Any) -> None:
        reconcilers.on_event(StackObject(dict(event["object"])), is_gone=event["type"] == "DELETED")

    @kopf.on.cleanup(registry=registry)
    async def close(**_: Any) -> None:
        await reconcilers.close()

    return registry


def _settings(identity: str) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    # Scanning would need the right to watch every CRD and namespace.
    settings.scanning.disabled = True
    settings.posting.reporting_component = "stackdeck-controller"
    settings.posting.reporting_instance = identity
    settings.posting.event_name_prefix = "stackdeck-"
    return settings


@asynccontextmanager
async def _serving(
    listen: tuple[str, int], metrics: CollectorRegistry, ready: asyncio.Event
) -> AsyncIterator[str]:
    async def health(request: web.Request) -> web.Response:
        is_up = ready.is_set()
        return web.Response(text="ok\n") if is_up else web.Response(status=HTTPStatus.SERVICE_UNAVAILABLE)

    async def serve_metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(metrics), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    application = web.Application()
    application.add_routes([web.get("/healthz", health), web.get("/metrics", serve_metrics)])
    server = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await server.setup()
    try:
        try:
            await web.TCPSite(server, listen[0] or None, listen[1]).start()
        except OSError as error:
            raise StackdeckError(
                f"can't listen on {listen[0]}:{listen[1]}: {error.strerror}",
                hint="Choose another with --listen.",
            ) from None
        yield "http://{}:{}".format(*server.addresses[0])
    finally:
        await server.cleanup()
