"""Computes the next status of a simulated container. The image's name decides how it behaves."""

from engine.sandbox.api import Object

UNPULLABLE = "does-not-exist"
CRASHING = "crash"
ENDLESS = "endless"

CREATING = "ContainerCreating"
INITIALIZING = "PodInitializing"
CONFIG_ERROR = "CreateContainerConfigError"
PULL_ERROR = "ErrImagePull"
PULL_BACK_OFF = "ImagePullBackOff"
CRASH_LOOP = "CrashLoopBackOff"


def waiting_reason(status: Object) -> str:
    return str(status["state"].get("waiting", {}).get("reason", ""))


def exit_code(status: Object) -> int | None:
    code: int | None = status["state"].get("terminated", {}).get("exitCode")
    return code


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
    if CRASHING in image:
        crashed = ended(status, 1, now)
        if policy == "Never":
            return crashed
        restarted = {**status, "restartCount": status["restartCount"] + 1, "lastState": crashed["state"]}
        return _waiting(restarted, CRASH_LOOP, f"Back-off restarting failed container {container['name']}")
    return _in_state(status, {"running": {"startedAt": now}})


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
