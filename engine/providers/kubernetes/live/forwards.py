"""The port forwards to one cluster. Each connection looks for its pod anew, so a forward outlives any one pod."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus

from engine.kube.client import PODS, ApiError, KubeClient, Object
from engine.kube.listener import Listener
from engine.kube.pod_socket import PodSocket, open_pod_socket
from engine.model.errors import StackdeckError
from engine.model.port_forward import DeclaredPort, PortForward
from engine.providers.kubernetes.live import ports
from engine.providers.kubernetes.live.denied import denied
from engine.providers.kubernetes.live.seen import SeenObjects


@dataclass(slots=True)
class _Target:
    key: str
    """The Service or the workload. It is a pod's key only if nothing owns the pod."""
    label: str
    namespace: str
    is_service: bool
    named_pod: str
    """The pod that the user chose. It is used for as long as it runs, even if it isn't ready."""
    port: int | str = 0
    last_pod: str = ""


class PortForwards:
    def __init__(self, api: KubeClient, seen: SeenObjects, on_change: Callable[[], None]) -> None:
        self.open: dict[int, PortForward] = {}
        """By local port."""
        self._api = api
        self._seen = seen
        self._on_change = on_change
        self._listeners: dict[int, Listener] = {}

    def declared(self, key: str) -> list[DeclaredPort]:
        live = self._object(key)
        if ports.is_kind(live, "Service"):
            _selector(live)
            return ports.declared_ports(live)
        if not (pods := self._seen.pods(key)):
            raise StackdeckError(
                f"{_label(live)} has no pods", hint="Move to a pod, a workload or a Service."
            )
        return list(dict.fromkeys(port for pod in pods for port in ports.declared_ports(pod)))

    async def start(self, key: str, port: str, local_port: int) -> PortForward:
        live = self._object(key)
        is_service, name = ports.is_kind(live, "Service"), live["metadata"]["name"]
        chosen = ports.chosen_port(port, self.declared(key), must_be_declared=is_service)
        target = _Target(
            self._seen.workload_of(key),
            _label(live),
            live["metadata"].get("namespace", ""),
            is_service,
            name if ports.is_kind(live, "Pod") else "",
            chosen.name if chosen.name == port and not is_service else chosen.number,
        )
        await self._require_permission(target, (await self._choose(target))[0])

        def note(error: str) -> None:
            self._update(listener.port, self._seen.mask(target.last_pod), self._seen.mask(_brief(error)))

        listener = Listener(local_port, lambda: self._connect(target), note)
        self._listeners[listener.port] = listener
        forward = self.open[listener.port] = PortForward(
            listener.port,
            live["kind"],
            self._seen.mask(name),
            chosen.number,
            self._seen.mask(target.last_pod),
        )
        await listener.start()
        self._on_change()
        return forward

    async def stop(self, local_port: int) -> None:
        if self.open.pop(local_port, None):
            await self._listeners.pop(local_port).close()
            self._on_change()

    def _update(self, local_port: int, pod: str, error: str) -> None:
        if (before := self.open.get(local_port)) and (before.pod, before.error) != (pod, error):
            self.open[local_port] = replace(before, pod=pod, error=error)
            self._on_change()

    def _object(self, key: str) -> Object:
        if (live := self._seen.find(key)) is None:
            raise StackdeckError("it is not in the cluster")
        return live

    async def _connect(self, target: _Target) -> PodSocket:
        path, port = await self._choose(target)
        with _explaining_denial(target):
            return await open_pod_socket(self._api.access, path, port)

    async def _choose(self, target: _Target) -> tuple[str, int]:
        """Return a pod's path and port. The last pod is kept while it is ready, so that sessions in it last."""
        if target.is_service:
            pods, port = await self._behind_service(target)
        else:
            pods, port = self._seen.pods(target.key), target.port
        named = [
            each for each in pods if each["metadata"]["name"] == target.named_pod and ports.is_running(each)
        ]
        usable = named or ports.ready_pods(pods)
        if not usable:
            problem = (
                "is not running, and no ready pod replaces it" if target.named_pod else "has no ready pod"
            )
            raise StackdeckError(f"{target.label} {problem}")
        # An operator's pods may be of several sorts, of which only some have the port.
        declaring = [pod for pod in usable if any(each.number == port for each in ports.declared_ports(pod))]
        for pod in sorted(declaring or usable, key=lambda each: each["metadata"]["name"] != target.last_pod):
            if number := ports.port_number(pod, port):
                target.last_pod = pod["metadata"]["name"]
                return PODS.path(pod["metadata"]["namespace"], target.last_pod), number
        raise StackdeckError(f'no ready pod of {target.label} has a TCP port named "{port}"')

    async def _behind_service(self, target: _Target) -> tuple[list[Object], int | str]:
        """List a Service's pods. They are not taken from the watches, since they may be another stack's."""
        if (service := self._seen.find(target.key)) is None:
            raise StackdeckError(f"{target.label} is no longer in the cluster")
        with _explaining_denial(target, "find a Service's pods", "list", "pods"):
            pods = await self._api.items(PODS.path(target.namespace), labelSelector=_selector(service))
        return pods, ports.target_port(service, int(target.port))

    async def _require_permission(self, target: _Target, pod_path: str) -> None:
        """Ask without a WebSocket. The server checks RBAC first, and then refuses without reaching the pod."""
        with _explaining_denial(target):
            try:
                await self._api.get(f"{pod_path}/portforward")
            except ApiError as error:
                if error.code != HTTPStatus.BAD_REQUEST:
                    raise


@contextmanager
def _explaining_denial(
    target: _Target,
    action: str = "forward ports",
    verbs: str = "get and create",
    resource: str = "pods/portforward",
) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.code == HTTPStatus.FORBIDDEN:
            raise StackdeckError(denied(action, verbs, resource, target.namespace)) from None
        raise


def _label(live: Object) -> str:
    return f'{live["kind"]} "{live["metadata"]["name"]}"'


def _selector(service: Object) -> str:
    if not (selector := service["spec"].get("selector")) or service["spec"].get("type") == "ExternalName":
        raise StackdeckError(f"{_label(service)} has no selector, so it has no pods to forward to")
    return ",".join(f"{name}={value}" for name, value in selector.items())


def _brief(error: str) -> str:
    """Shorten the commonest error, which the container runtime reports in several hundred characters."""
    return "nothing listens on that port in the pod" if "connection refused" in error.lower() else error
