"""The request that the controller sends to a run, and the report that the run sends back."""

import enum
from dataclasses import asdict, dataclass, fields
from typing import Self

import orjson

from engine.gitops.resource import Object, StackObject
from engine.model.errors import StackdeckError
from engine.state.codec import dump_json, reading, require_format

FORMAT = 1
ORDER_VARIABLE = "STACKDECK_ORDER"
GIT_PREFIX = "STACKDECK_GIT_"
"""The prefix of each key of the Git Secret, in the run's environment."""
SECRET_COPY_PREFIX = "STACKDECK_SECRET_"
"""The prefix of a second copy of each variable from a Secret. A run can't read Secrets, so it masks these."""

_MAX_TEXT = 4000


@dataclass(frozen=True, slots=True)
class Artifact:
    """The artifact of a Flux source."""

    url: str
    digest: str
    revision: str
    default_exclusions: bool = False
    """Whether Flux's default exclusions apply, unless a `.sourceignore` file takes their place."""


def has_patterns(ignore_rules: str) -> bool:
    """Whether Flux would use these rules in place of its default exclusions."""
    return any(line.strip() and not line.startswith("#") for line in ignore_rules.splitlines())


@dataclass(frozen=True, slots=True)
class RunRequest:
    run: str
    stack: StackObject
    artifact: Artifact | None = None

    def dump(self) -> str:
        stack = self.stack
        kept = ("name", "namespace", "uid", "generation", "deletionTimestamp")
        body = {
            "metadata": {key: value for key, value in stack.metadata.items() if key in kept},
            "spec": stack.spec,
            "status": {"state": stack.status.get("state", {})},
        }
        artifact = self.artifact and asdict(self.artifact)
        text = dump_json({"format": FORMAT, "run": self.run, "stack": body, "artifact": artifact}).decode()
        # A kubelet would expand $(NAME) and $$ in a variable's value.
        return text.replace("$", "\\u0024")

    @classmethod
    def load(cls, text: str) -> Self:
        if not text:
            raise StackdeckError(f"{ORDER_VARIABLE} is not set", hint="The controller runs this command.")
        with reading(ORDER_VARIABLE):
            document = orjson.loads(text)
            require_format(document, FORMAT, ORDER_VARIABLE)
            artifact = document["artifact"]
            return cls(document["run"], StackObject(document["stack"]), artifact and Artifact(**artifact))


class RunOutcome(enum.StrEnum):
    """Each is also the reason of the condition `Ready`."""

    APPLYING = "Applying"
    """Reported before the first write. The run has not ended."""
    PENDING = "PlanPending"
    APPLIED = "Applied"
    UNCHANGED = "UpToDate"
    DESTROYED = "Destroyed"
    SOURCE_FAILED = "SourceFailed"
    PLAN_FAILED = "PlanFailed"
    LOCKED = "Locked"
    NEEDS_RECOVERY = "NeedsRecovery"
    UPDATE_FAILED = "UpdateFailed"
    OUTPUTS_FAILED = "OutputsFailed"
    RUN_FAILED = "RunFailed"
    """The run never started, or ended without a report."""

    @property
    def is_failure(self) -> bool:
        return self.endswith("Failed") or self in (RunOutcome.LOCKED, RunOutcome.NEEDS_RECOVERY)


@dataclass(frozen=True, slots=True)
class RunReport:
    run: str
    outcome: RunOutcome
    message: str = ""
    revision: str = ""
    project: str = ""
    stack: str = ""
    backend: str = ""
    plan: str = ""
    """The id of the plan that is pending, or was approved."""
    summary: str = ""
    drift: str = ""
    """The resources that someone has changed."""
    data_loss: str = ""
    """The URN patterns, one a line, of the replacements that lose data and that the Stack doesn't allow."""
    warnings: str = ""
    recovered: str = ""
    """What the recovery of an interrupted update found."""

    @property
    def began_update(self) -> bool:
        return bool(self.plan) and self.outcome is not RunOutcome.PENDING

    def dump(self) -> str:
        texts = {name: text[:_MAX_TEXT] for name, text in asdict(self).items()}
        return dump_json({"format": FORMAT, **texts}).decode()

    @classmethod
    def found_in(cls, config_map: Object | None) -> Self | None:
        """Read a ConfigMap's report. A repository's code could have written it, so only short strings are taken."""
        try:
            document = orjson.loads((config_map or {})["data"]["report"])
            texts = {each.name: str(document.get(each.name, ""))[:_MAX_TEXT] for each in fields(cls)}
            outcome = RunOutcome(texts.pop("outcome"))
            return cls(outcome=outcome, **texts) if document["format"] == FORMAT else None
        except (KeyError, ValueError, AttributeError):
            return None
