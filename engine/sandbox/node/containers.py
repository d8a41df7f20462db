"""Computes the next status of a simulated container. The image's name decides how it behaves."""

from engine.sandbox.api import Object

UNPULLABLE = "does-not-exist"
CRASHING = "crash"
ENDLESS = "endless"
UNHEALTHY = "unhealthy"

CREATING = "ContainerCreating"
INITIALIZING = "PodInitializing"
CONFIG_ERROR = "CreateContainerConfigError"
PULL_ERROR = "ErrImagePull"
PULL_BACK_OFF = "ImagePullBackOff"
CRASH_LOOP = "CrashLoopBackOff"

KILLED = 137


def waiting_reason(status: Object) -> str:
    return str(status["state"].get("waiting", {}).get("reason", ""))


def exit_code(status: Object) -> int | None:
    code: int | None = status["state"].get("terminated", {}).get("exitCode")
    return code


def failing_probe(container: Object) -> str:
    """Return the probe that decides an unhealthy container's fate, as a kubelet's events name it."""
    probes = ("Startup", "Liveness", "Readiness") if UNHEALTHY in container["image"] else ()
    return next((name for name in probes if f"{name.lower()}Probe" in container), "")


def first_status(container: Object, reason: str) -> Object:
    status = {"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0}
    return _in_state({**status, "lastState": {}}, {"waiting": {"reason": reason}})


def next_status(container: Object, status: Object, *, policy: str, config_error: str, now: str) -> Object:
    """Advance a container by one step. With the restart policy `Always` it keeps running; otherwise it completes."""
    image = container["image"]
    if exit_code(status) is not None:
        return status
    if status["image"] != image:
        status = {**first_status(container, CREATING), "restartCount": status["restartCount"]}
    if "running" in status["state"]:
        return status if policy == "Always" or ENDLESS in image else ended(status, 0, now)

    if UNPULLABLE in image:
        if waiting_reason(status) in (PULL_ERROR, PULL_BACK_OFF):
            return _waiting(status, PULL_BACK_OFF, f'Back-off pulling image "{image}"')
        return _waiting(status, PULL_ERROR, f'Failed to pull image "{image}": not found')
    if config_error:
        return _waiting(status, CONFIG_ERROR, config_error)
    probe = failing_probe(container)
    if CRASHING in image or probe in ("Startup", "Liveness"):
        crashed = ended(status, 1 if CRASHING in image else KILLED, now)
        if policy == "Never":
            return crashed
        restarted = {**status, "restartCount": status["restartCount"] + 1, "lastState": crashed["state"]}
        return _waiting(restarted, CRASH_LOOP, f"Back-off restarting failed container {container['name']}")
    return {**_in_state(status, {"running": {"startedAt": now}}), "ready": not probe}


def killed(status: Object, now: str) -> Object:
    """End the container of a deleted pod. A kubelet doesn't know what became of one that wasn't running."""
    if "waiting" not in status["state"]:
        return ended(status, KILLED, now)
    return _in_state(status, {"terminated": {"exitCode": KILLED, "reason": "ContainerStatusUnknown"}})


def ended(status: Object, code: int, now: str) -> Object:
    if exit_code(status) is not None:
        return status
    terminated = {
        "exitCode": code,
        "reason": "Error" if code else "Completed",
        "startedAt": status["state"].get("running", {}).get("startedAt", now),
        "finishedAt": now,
    }
    return _in_state(status, {"terminated": terminated})


def _waiting(status: Object, reason: str, message: str) -> Object:
    return _in_state(status, {"waiting": {"reason": reason, "message": message}})


def _in_state(status: Object, state: Object) -> Object:
    running = "running" in state
    return {**status, "state": state, "ready": running, "started": running}
