"""Which port of which pod a connection goes to."""

from collections.abc import Iterable, Sequence

from engine.kube.client import Object
from engine.model.errors import StackdeckError
from engine.model.port_forward import DeclaredPort
from engine.providers.kubernetes.wait_for import condition


def is_kind(live: Object, kind: str) -> bool:
    return (live["apiVersion"], live["kind"]) == ("v1", kind)


def declared_ports(live: Object) -> list[DeclaredPort]:
    """Return the ports of a Service or a pod."""
    spec = live["spec"]
    containers = (*spec.get("containers", ()), *spec.get("initContainers", ()))
    entries = spec.get("ports") or [port for each in containers for port in each.get("ports", ())]
    return [
        DeclaredPort(
            each.get("port") or each["containerPort"], each.get("name", ""), each.get("protocol", "TCP")
        )
        for each in entries
    ]


def chosen_port(typed: str, declared: Sequence[DeclaredPort], *, must_be_declared: bool) -> DeclaredPort:
    """Find the port that a number or a name stands for."""
    is_number = typed.isascii() and typed.isdigit() and len(typed) < 6 and 0 < int(typed) < 1 << 16
    number = int(typed) if is_number else None
    matches = [each for each in declared if each.number == number or (typed and each.name == typed)]
    if tcp := next((each for each in matches if each.protocol == "TCP"), None):
        return tcp
    if matches:
        raise StackdeckError(f"the port {typed} is {matches[0].protocol}, and only TCP can be forwarded")
    if number is None:
        raise StackdeckError(f'the port must be a number from 1 to 65535 or a declared name, not "{typed}"')
    if must_be_declared:
        raise StackdeckError(f"the Service has no port {number}")
    return DeclaredPort(number)


def target_port(service: Object, port: int) -> int | str:
    for each in service["spec"].get("ports") or ():
        if (each["port"], each.get("protocol", "TCP")) == (port, "TCP"):
            target: int | str = each.get("targetPort") or port
            return target
    raise StackdeckError(f"the Service has no port {port}")


def port_number(pod: Object, port: int | str) -> int | None:
    """Resolve a port's name, which each pod may give another number."""
    if isinstance(port, int):
        return port
    return next(
        (each.number for each in declared_ports(pod) if (each.name, each.protocol) == (port, "TCP")), None
    )


def is_running(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") == "Running" and "deletionTimestamp" not in pod["metadata"]


def ready_pods(pods: Iterable[Object]) -> list[Object]:
    return [each for each in pods if is_running(each) and condition(each, "Ready").get("status") == "True"]
