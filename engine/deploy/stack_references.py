"""`StackReference`: one stack reading another's outputs from the same backend."""

import asyncio
import base64
from collections.abc import Callable

from engine.deploy.reporter import Reporter
from engine.deploy.stash import Stashes
from engine.model.errors import NoStackError, PassphraseError, StackdeckError
from engine.model.record import Record
from engine.model.references import ORGANIZATION, STACK_REFERENCE, StackName
from engine.model.values import Props, Secret, has_secret, leaves, reveal
from engine.project.project import check_stack_name
from engine.providers.base.provider import ReadResult
from engine.secrets.provider import KeySource, uses_key_service
from engine.secrets.unprompted import Unprompted
from engine.state.checkpoint import Checkpoint
from engine.state.interface import Backend

# Stands in for a secret output that can't be decrypted. Without it the program would get None, and deploy that.
_WITHHELD = "stackdeck-withheld-secret-output"
# The same, where either stack uses a key service.
_WITHHELD_FOR_KEY = f"{_WITHHELD}-for-key"
# As it is, and in base64 at each of the three offsets.
_WITHHELD_FORMS = (
    _WITHHELD,
    *(base64.b64encode(_WITHHELD[at : at + 27].encode()).decode() for at in range(3)),
)


def as_read(reference: Record, exports: Props) -> ReadResult:
    """Return what a `StackReference` holds for a stack with these outputs."""
    secret = sorted(key for key, value in exports.items() if has_secret(value))
    outputs = {"name": reference.id, "outputs": exports, "secretOutputNames": secret}
    return ReadResult(reference.id, reference.inputs, outputs)


class StackReferences(Stashes):
    """Pulumi's built-in package: it reads other stacks, and keeps stashes."""

    def __init__(
        self, backend: Backend, project: str, keyring: KeySource, may_ask: Callable[[], bool] = lambda: True
    ) -> None:
        """`may_ask` says whether the reading stack may prompt for another stack's passphrase."""
        self._may_ask = may_ask
        self._backend = backend
        self._project = project
        self._keyring = keyring

    async def read(self, record: Record) -> ReadResult | None:
        if record.urn.type != STACK_REFERENCE:
            return await super().read(record)
        return as_read(record, await asyncio.to_thread(self._exports, record.id))

    def _exports(self, name: str) -> Props:
        """Read a stack's outputs. The secret ones are withheld if the passphrase differs or the key is denied."""
        checkpoint, keys = self._checkpoint(name)
        may_ask = self._may_ask() and not uses_key_service(checkpoint.secrets_provider)
        try:
            return checkpoint.outputs(keys if may_ask else Unprompted(keys))
        except PassphraseError:
            if may_ask and not self._keyring.has_passphrase:
                raise
            masked, withheld = checkpoint.outputs(None).items(), _WITHHELD if may_ask else _WITHHELD_FOR_KEY
            return {key: Secret(withheld) if has_secret(value) else value for key, value in masked}

    def _checkpoint(self, name: str) -> tuple[Checkpoint, KeySource]:
        if (
            referenced := StackName.referenced(name, self._project, self._backend.default_organization)
        ) is None:
            raise StackdeckError(
                f'"{name}" is not a stack name', hint=f"Write STACK or {ORGANIZATION}/PROJECT/STACK."
            )
        if name.count("/") == 2:
            check_stack_name(referenced.project)
        check_stack_name(referenced.short)
        state = self._backend.stack(*referenced)
        try:
            return state.load().checkpoint, state.keys(self._keyring)
        except NoStackError as error:
            # Not a NoStackError, which would make a front end offer to create this project's stack.
            raise StackdeckError(
                error.diagnostic.message,
                hint=f"Another project's stack is {state.organization}/PROJECT/STACK.",
            ) from None


class WithheldOutputs:
    """Refuses an input or an export that is made from a secret output which a stack reference couldn't decrypt."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._labels: list[str] = []
        self._lacks_key = False

    def note(self, record: Record) -> None:
        if record.urn.type != STACK_REFERENCE:
            return
        outputs = reveal(record.outputs.get("outputs", {}))
        if names := [name for name, value in outputs.items() if value in (_WITHHELD, _WITHHELD_FOR_KEY)]:
            lacks_key = outputs[names[0]] == _WITHHELD_FOR_KEY
            self._lacks_key |= lacks_key
            why = "that stack's key is not available" if lacks_key else "that stack has another passphrase"
            self._labels += [f"{name} of {record.id}" for name in names]
            self._reporter.warn(
                f"{why}, so its secret outputs can't be used: {', '.join(names)}",
                record.urn,
                record.location,
            )

    def require_unused(self, values: Props) -> None:
        texts = (leaf for leaf in leaves(reveal(values)) if isinstance(leaf, str)) if self._labels else ()
        if any(form in text for text in texts for form in _WITHHELD_FORMS):
            if self._lacks_key:
                raise StackdeckError(
                    f"it uses a secret output whose key is not available: {', '.join(self._labels)}",
                    hint="Get access to that stack's key service, or set PULUMI_CONFIG_PASSPHRASE if it has a "
                    "passphrase. `stackdeck stack output --show-secrets` in that stack shows what is missing.",
                )
            raise StackdeckError(
                f"it uses a secret output that this stack's passphrase can't decrypt: {', '.join(self._labels)}",
                hint="Give both stacks the same passphrase, or put the value in this stack's config.",
            )
