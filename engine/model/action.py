"""Actions: writes to one live object that an operator makes by hand. They change no resource in the state."""

import enum
from dataclasses import dataclass

from engine.model.errors import StalePlanError
from engine.model.plan import Target
from engine.model.urn import Urn

MAX_REPLICAS = 2**31 - 1


class Verb(enum.StrEnum):
    """What an action does. It is also the kind of its history entry."""

    RESTART = "restart"
    SCALE = "scale"
    DELETE_POD = "delete-pod"
    RUN_NOW = "run-now"

    @property
    def word(self) -> str:
        """The verb before an object's label: `delete` for `delete Pod shop/web-0`."""
        return self.partition("-")[0]

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of object that it is for."""
        return _KINDS[self]


_KINDS = {
    Verb.RESTART: ("Deployment", "StatefulSet", "DaemonSet"),
    Verb.SCALE: ("Deployment", "StatefulSet"),
    Verb.DELETE_POD: ("Pod",),
    Verb.RUN_NOW: ("CronJob",),
}


@dataclass(frozen=True, slots=True)
class OwnedObject:
    """An object that a resource owns, at any depth."""

    kind: str
    name: str
    uid: str


@dataclass(frozen=True, slots=True)
class ActionRequest:
    verb: Verb
    urn: Urn
    """A resource of the stack, or a part of one."""
    owned: OwnedObject | None = None
    """The object to act on, if it is not that of `urn` itself."""
    replicas: int | None = None
    """The count to scale to. Without it a scale can be prepared, to learn the present count, but not run."""


@dataclass(frozen=True, slots=True)
class PreparedAction:
    """What an action will do, to which object, and where. It runs only while all of this holds."""

    request: ActionRequest
    target: Target
    label: str
    """The object: `Deployment shop/web`."""
    uid: str
    effect: str = ""
    """A sentence on what ordinarily happens."""
    warnings: tuple[str, ...] = ()
    loses_data: bool = False
    replicas: int | None = None
    """The count that a scale starts from."""
    generation: int | None = None
    """That of the CronJob whose template is run."""
    job: str = ""
    """The name of the Job that is started, for reading: like the other texts, it has its secrets masked."""
    job_suffix: str = ""
    """The random end of that name."""

    @property
    def summary(self) -> str:
        """`scale Deployment shop/web from 1 to 3`."""
        words = f"{self.request.verb.word} {self.label}"
        if self.request.verb is Verb.SCALE and self.request.replicas is not None:
            return f"{words} from {self.replicas} to {self.request.replicas}"
        return f"{words} as Job {self.job}" if self.job else words

    def require_same_object(self, uid: str, replicas: int | None, generation: int | None) -> None:
        """Raise if the object, as it is now, differs in what the action relies on."""
        if uid != self.uid:
            raise changed_since_asked(self.label, "deleted or replaced")
        if self.replicas not in (None, replicas):
            raise changed_since_asked(self.label, f"scaled to {replicas}")
        if self.generation not in (None, generation):
            raise changed_since_asked(self.label, "edited")


def changed_since_asked(label: str, how: str, detail: str = "") -> StalePlanError:
    return StalePlanError(
        f"{label} was {how} after the question", hint=f"Nothing was changed. {detail}".strip()
    )
