"""`StackReference`: one stack reading another's outputs from the same backend."""

import asyncio
from typing import NoReturn

from engine.crypto import Keyring
from engine.model.errors import NoStackError, PassphraseError, StackdeckError
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props, has_secret, reveal
from engine.operations.reporter import Reporter
from engine.planning.diff import Diff
from engine.project.project import check_stack_name
from engine.providers.base import Forecast, Found, Made, Progress, Provider
from engine.state.backend import Backend
from engine.state.checkpoint import Checkpoint
from engine.state.layout import ORGANIZATION

STACK_REFERENCE = "pulumi:pulumi:StackReference"


class StackReferences(Provider):
    """Pulumi's built-in package. Of it, only reading a stack is supported."""

    def __init__(self, backend: Backend, project: str, keyring: Keyring) -> None:
        self._backend = backend
        self._project = project
        self._keyring = keyring

    async def read(self, record: Record) -> Found | None:
        if record.urn.type != STACK_REFERENCE:
            _refuse(record.urn)
        exports, secret = await asyncio.to_thread(self._exports, record.id)
        return Found(
            record.id, record.inputs, {"name": record.id, "outputs": exports, "secretOutputNames": secret}
        )

    def _exports(self, name: str) -> tuple[Props, list[str]]:
        """And the names of the secret ones. As in Pulumi, those are left out if their passphrase is another."""
        checkpoint = self._checkpoint(name)
        exports = checkpoint.outputs(None)
        secret = sorted(key for key, value in exports.items() if has_secret(value))
        try:
            return checkpoint.outputs(self._keyring), secret
        except PassphraseError:
            if not self._keyring.has_passphrase:
                raise
            return {key: value for key, value in exports.items() if key not in secret}, secret

    def _checkpoint(self, name: str) -> Checkpoint:
        match name.split("/"):
            case [stack]:
                project = self._project
            case [organization, stack] if organization == ORGANIZATION:
                project = self._project
            case [organization, project, stack] if organization == ORGANIZATION:
                check_stack_name(project)
            case _:
                raise StackdeckError(
                    f'"{name}" is not a stack name', hint=f"Write STACK or {ORGANIZATION}/PROJECT/STACK."
                )
        check_stack_name(stack)
        try:
            return self._backend.stack(project, stack).load().checkpoint
        except NoStackError as error:
            # Not a NoStackError, which would make a front end offer to create this project's stack.
            raise StackdeckError(
                error.diagnostic.message, hint=f"Another project's stack is {ORGANIZATION}/PROJECT/STACK."
            ) from None

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        _refuse(urn)

    async def diff(self, old: Record, new: Record) -> Diff:
        _refuse(new.urn)

    async def forecast(self, new: Record, old: Record | None, *, vacated: bool = False) -> Forecast:
        _refuse(new.urn)

    async def create(self, new: Record, progress: Progress) -> Made:
        _refuse(new.urn)

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        _refuse(new.urn)

    async def delete(self, old: Record, progress: Progress) -> None:
        _refuse(old.urn)


def _refuse(urn: Urn) -> NoReturn:
    raise StackdeckError(f"the resource type {urn.type} is not supported")


class FloatWatch:
    """Warns of the outputs that a stack reference can't give a program."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def check(self, record: Record) -> None:
        if record.urn.type == STACK_REFERENCE:
            outputs = reveal(record.outputs)
            if withheld := [name for name in outputs["secretOutputNames"] if name not in outputs["outputs"]]:
                self._reporter.warn(
                    f"that stack has another passphrase, so its secret outputs are left out: {', '.join(withheld)}",
                    record.urn,
                    record.location,
                )
