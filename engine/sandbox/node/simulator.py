"""The simulated node's control loop: it watches objects, computes their next status, and writes it.

Watchers only put changes on a queue. One thread owns everything else, and reconciles one object at a time.
A status is written only if the object has not changed since it was read. If it has, the watch reports that
change, and the object is reconciled again.
"""

import heapq
import itertools
import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple

from engine.sandbox.api import Object, SandboxApiError, SandboxClient
from engine.sandbox.node import machine, needs, pods, storage
from engine.sandbox.node.watching import Key, WatchedKind, Watcher

log = logging.getLogger(__name__)

NODES = WatchedKind("/api/v1", "nodes")
PODS = WatchedKind("/api/v1", "pods")
SERVICES = WatchedKind("/api/v1", "services")
INGRESSES = WatchedKind("/apis/networking.k8s.io/v1", "ingresses")
CLAIMS = WatchedKind("/api/v1", "persistentvolumeclaims")
VOLUMES = WatchedKind("/api/v1", "persistentvolumes")
CLASSES = WatchedKind("/apis/storage.k8s.io/v1", "storageclasses")
# These two are watched only to wake the pods that wait for them.
CONFIG = {
    "configmap": WatchedKind("/api/v1", "configmaps", metadata_only=True),
    "secret": WatchedKind("/api/v1", "secrets", metadata_only=True),
}
_THIS_NODE = Key(NODES, "", machine.NODE_NAME)

_RETRY_SECONDS = 1.0
# A new claim is bound well within this time, so a healthy pod is never reported as unschedulable.
_CLAIM_TIMEOUT_SECONDS = 2.0


class _Hold(NamedTuple):
    """A pod takes no step before `until`, unless its spec has changed or it is another pod."""

    until: float
    uid: str
    spec: Object


class Simulator:
    def __init__(self, api: SandboxClient, version: str) -> None:
        self.version = version
        self.registered = threading.Event()
        self._api = api
        self._changes: queue.SimpleQueue[tuple[Key, Object | None]] = queue.SimpleQueue()
        self._objects: dict[Key, Object] = {}
        self._work_queue: dict[Key, None] = {}
        self._timers: list[tuple[float, int, Key]] = []
        self._tie_breaker = itertools.count()
        self._waiting_for: dict[Key, Key] = {}
        self._holds: dict[Key, _Hold] = {}
        self._addresses = machine.pod_addresses()
        self._addresses_seen: dict[Key, str] = {}
        self._mount_errors: dict[Key, str] = {}
        self._reconcilers: dict[WatchedKind, Callable[[Key, Object], None]] = {
            PODS: self._reconcile_pod,
            CLAIMS: self._reconcile_claim,
            VOLUMES: self._reconcile_volume,
            SERVICES: self._reconcile_exposed,
            INGRESSES: self._reconcile_exposed,
        }

    def run(self) -> None:
        """Runs until the process ends."""
        self._register()
        self._api.ensure(CLASSES.path(), storage.DEFAULT_CLASS)
        # A new pod must not get the address of an old one that the watch has yet to report.
        for pod in self._api.read(PODS.path())["items"]:
            self._record_change(Key(PODS, pod["metadata"]["namespace"], pod["metadata"]["name"]), pod)
        self._objects.clear()
        for kind in (NODES, CLASSES, *CONFIG.values(), *self._reconcilers):
            watcher = Watcher(self._api, kind, lambda key, item: self._changes.put((key, item)))
            threading.Thread(target=watcher.run, args=[threading.Event()], daemon=True).start()
        self.registered.set()
        while True:
            self._reconcile(self._next())

    def _register(self) -> None:
        self._api.ensure(NODES.path(), machine.node(self.version, _now()))

    def _next(self) -> Key:
        while True:
            while not self._changes.empty():
                self._record_change(*self._changes.get())
            while self._timers and self._timers[0][0] <= time.monotonic():
                self._work_queue[heapq.heappop(self._timers)[2]] = None
            if self._work_queue:
                key = next(iter(self._work_queue))
                del self._work_queue[key]
                return key
            timeout = max(0, self._timers[0][0] - time.monotonic()) if self._timers else None
            with suppress(queue.Empty):
                self._record_change(*self._changes.get(timeout=timeout))

    def _record_change(self, key: Key, item: Object | None) -> None:
        if item is None:
            for table in (self._objects, self._holds, self._addresses_seen, self._mount_errors):
                table.pop(key, None)
        elif not key.kind.metadata_only:
            self._objects[key] = item
            if key.kind == PODS and (address := item["status"].get("podIP")):
                self._addresses_seen[key] = address
        self._work_queue[key] = None
        self._work_queue.update(
            {waiter: None for waiter, wanted in self._waiting_for.items() if wanted == key}
        )

    def _reconcile_at(self, when: float, key: Key) -> None:
        heapq.heappush(self._timers, (when, next(self._tie_breaker), key))

    def _reconcile(self, key: Key) -> None:
        self._waiting_for.pop(key, None)
        item = self._objects.get(key)
        try:
            if item is None and key == _THIS_NODE:
                self._register()
            elif item is not None and key.kind in self._reconcilers:
                self._reconcilers[key.kind](key, item)
        except SandboxApiError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                log.warning("will try again: %s", error)
                self._reconcile_at(time.monotonic() + _RETRY_SECONDS, key)
        except Exception:
            # One odd object must not stop the node for all the others.
            log.exception("can't simulate %s", key.path)

    def _reconcile_pod(self, key: Key, pod: Object) -> None:
        node = pod["spec"].get("nodeName")
        if node not in (None, machine.NODE_NAME):
            return
        if "deletionTimestamp" in pod["metadata"]:
            self._finish_deleted_pod(key, pod)
        elif node is None:
            self._schedule(key, pod)
        elif not pods.is_finished(pod) and not self._is_held(key, pod):
            need, error = self._unmet_need(key, pod) if pods.is_starting(pod) else (None, "")
            is_mounted = not (need and need.volume)
            if not is_mounted and self._mount_errors.get(key) != error:
                self._warn(key, pod, pods.PodWarning("FailedMount", error))
                self._mount_errors[key] = error
            status = pods.next_status(
                pod,
                ip=pod["status"].get("podIP") or self._free_address(),
                config_error=error,
                now=_now(),
                is_mounted=is_mounted,
            )
            if self._write_pod_status(key, pod, status):
                self._hold(key, pod, pods.seconds_to_hold(status))

    def _schedule(self, key: Key, pod: Object) -> None:
        if pod["spec"].get("schedulingGates"):
            return
        if why := machine.insufficient(pod["spec"]):
            self._write_pod_status(key, pod, pods.unschedulable_status(pod, why, _now()))
            return
        claims = [Key(CLAIMS, key.namespace, name) for name in needs.claim_names(pod)]
        unbound = [claim for claim in claims if not storage.is_bound(self._objects.get(claim, {}))]
        if not unbound:
            binding = {
                "metadata": {"name": key.name, "uid": pod["metadata"]["uid"]},
                "target": {"kind": "Node", "name": machine.NODE_NAME},
            }
            self._api.send("POST", f"{key.path}/binding", binding)
            return
        self._waiting_for[key] = unbound[0]
        # A claim may have been waiting for its first consumer.
        self._work_queue.update({claim: None for claim in unbound if claim in self._objects})
        if key not in self._holds:
            self._hold(key, pod, _CLAIM_TIMEOUT_SECONDS)
        elif not self._is_held(key, pod):
            problem = "is not bound" if unbound[0] in self._objects else "not found"
            why = f'persistentvolumeclaim "{unbound[0].name}" {problem}'
            self._write_pod_status(key, pod, pods.unschedulable_status(pod, why, _now()))

    def _finish_deleted_pod(self, key: Key, pod: Object) -> None:
        metadata = pod["metadata"]
        if metadata.get("finalizers") and not pods.is_finished(pod):
            self._write_status(key, pod, pods.killed_status(pod, _now()))
        elif metadata.get("deletionGracePeriodSeconds"):
            self._delete(key, pod)

    def _hold(self, key: Key, pod: Object, seconds: float) -> None:
        self._holds[key] = _Hold(time.monotonic() + seconds, pod["metadata"]["uid"], pod["spec"])
        self._reconcile_at(self._holds[key].until, key)

    def _is_held(self, key: Key, pod: Object) -> bool:
        hold = self._holds.get(key)
        return (
            hold is not None
            and time.monotonic() < hold.until
            and (hold.uid, hold.spec) == (pod["metadata"]["uid"], pod["spec"])
        )

    def _free_address(self) -> str:
        taken = set(self._addresses_seen.values())
        return next(address for address in self._addresses if address not in taken)

    def _unmet_need(self, key: Key, pod: Object) -> tuple[needs.ConfigNeed | None, str]:
        """Find missing config by asking the server, since the watches may report a pod before an older ConfigMap."""
        for need in needs.config_needs(pod):
            wanted = Key(CONFIG[need.kind], key.namespace, need.name)
            if message := need.error_message(self._api.find(wanted.path)):
                self._waiting_for[key] = wanted
                return need, message
        return None, ""

    def _write_pod_status(self, key: Key, pod: Object, status: Object) -> bool:
        if status == pod["status"]:
            return False
        self._write_status(key, pod, status)
        for warning in pods.new_warnings(pod["spec"], pod["status"], status):
            self._warn(key, pod, warning)
        return True

    def _warn(self, key: Key, pod: Object, warning: pods.PodWarning) -> None:
        subject = {"name": key.name, "namespace": key.namespace, "uid": pod["metadata"]["uid"]}
        event = {
            "metadata": {"generateName": f"{key.name}-"},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **subject},
            "type": "Warning",
            "reason": warning.reason,
            "message": warning.message,
            "source": {"component": "sandbox-node", "host": machine.NODE_NAME},
            "firstTimestamp": _now(),
            "lastTimestamp": _now(),
            "count": 1,
        }
        self._api.send("POST", f"/api/v1/namespaces/{key.namespace}/events", event)

    def _reconcile_claim(self, key: Key, claim: Object) -> None:
        if not storage.wants_volume(claim):
            return
        class_key = self._waiting_for[key] = Key(CLASSES, "", storage.class_of(claim))
        if class_key not in self._objects:
            return
        has_consumer = key in self._waiting_for.values()
        volume = storage.volume_for(claim, self._objects[class_key], has_consumer=has_consumer)
        if volume and Key(VOLUMES, "", volume["metadata"]["name"]) not in self._objects:
            self._api.ensure(VOLUMES.path(), volume)

    def _reconcile_volume(self, key: Key, volume: Object) -> None:
        if storage.is_reclaimable(volume):
            self._delete(key, volume)

    def _reconcile_exposed(self, key: Key, item: Object) -> None:
        is_exposed = key.kind == INGRESSES or item["spec"].get("type") == "LoadBalancer"
        if is_exposed and machine.needs_address(item):
            self._write_status(key, item, machine.load_balancer_status(item))

    def _write_status(self, key: Key, item: Object, status: Object) -> None:
        self._api.send("PUT", f"{key.path}/status", {**item, "status": status})

    def _delete(self, key: Key, item: Object) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": item["metadata"]["uid"]}}
        self._api.send("DELETE", key.path, options)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
