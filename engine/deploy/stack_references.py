"""`StackReference`: one stack reading another's outputs from the same backend."""

import asyncio
import base64

from engine.deploy.reporter import Reporter
from engine.deploy.stash import Stashes
from engine.model.errors import NoStackError, PassphraseError, StackdeckError
from engine.model.record import Record
from engine.model.references import ORGANIZATION, STACK_REFERENCE, StackName
from engine.model.values import Props, Secret, has_secret, leaves, reveal
from engine.project.project import check_stack_name
from engine.providers.base.provider import ReadResult
from engine.secrets.passphrase import Keyring
from engine.state.backend import Backend
from engine.state.checkpoint import Checkpoint

# Stands in for a secret output that can't be decrypted. Without it the program would get None, and deploy that.
_WITHHELD = "stackdeck-withheld-secret-output"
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

    def __init__(self, backend: Backend, project: str, keyring: Keyring) -> None:
        self._backend = backend
        self._project = project
        self._keyring = keyring

    async def read(self, record: Record) -> ReadResult | None:
        if record.urn.type != STACK_REFERENCE:
            return await super().read(record)
        return as_read(record, await asyncio.to_thread(self._exports, record.id))

    def _exports(self, name: str) -> Props:
        """Read a stack's outputs. The secret ones are withheld if the passphrase differs."""
        checkpoint = self._checkpoint(name)
        try:
            return checkpoint.outputs(self._keyring)
        except PassphraseError:
            if not self._keyring.has_passphrase:
                raise
            masked = checkpoint.outputs(None).items()
            return {key: Secret(_WITHHELD) if has_secret(value) else value for key, value in masked}

    def _checkpoint(self, name: str) -> Checkpoint:
        if (referenced := StackName.referenced(name, self._project)) is None:
            raise StackdeckError(
                f'"{name}" is not a stack name', hint=f"Write STACK or {ORGANIZATION}/PROJECT/STACK."
            )
        if name.count("/") == 2:
            check_stack_name(referenced.project)
        check_stack_name(referenced.stack)
        try:
            return self._backend.stack(*referenced).load().checkpoint
        except NoStackError as error:
            # Not a NoStackError, which would make a front end offer to create this project's stack.
            raise StackdeckError(
                error.diagnostic.message, hint=f"Another project's stack is {ORGANIZATION}/PROJECT/STACK."
            ) from None


class WithheldOutputs:
    """Refuses an input or an export that is made from a secret output which a stack reference couldn't decrypt."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._labels: list[str] = []

    def note(self, record: Record) -> None:
        if record.urn.type != STACK_REFERENCE:
            return
        outputs = reveal(record.outputs.get("outputs", {}))
        if names := [name for name, value in outputs.items() if value == _WITHHELD]:
            self._labels += [f"{name} of {record.id}" for name in names]
            self._reporter.warn(
                f"that stack has another passphrase, so its secret outputs can't be used: {', '.join(names)}",
                record.urn,
                record.location,
            )

    def require_unused(self, values: Props) -> None:
        texts = (leaf for leaf in leaves(reveal(values)) if isinstance(leaf, str)) if self._labels else ()
        if any(form in text for text in texts for form in _WITHHELD_FORMS):
            raise StackdeckError(
                f"it uses a secret output that this stack's passphrase can't decrypt: {', '.join(self._labels)}",
                hint="Give both stacks the same passphrase, or put the value in this stack's config.",
            )
