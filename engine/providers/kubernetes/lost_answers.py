"""Finds out whether a create took effect, when the server's answer doesn't say."""

from collections.abc import Awaitable, Callable

from engine.kube.client import ApiError, KubeClient, Object, outcome_unknown
from engine.model.errors import OutcomeUnknownError, StackdeckError
from engine.providers.kubernetes import ownership


async def created(
    api: KubeClient, path: str, creating: Awaitable[Object], manager: str, is_ours: Callable[[Object], bool]
) -> Object:
    """Return the object that `creating` creates. Any error but `OutcomeUnknownError` means that it created none.

    An object that is absent leaves the outcome unknown, since a write that timed out may still be stored.
    """
    try:
        return await creating
    except (ApiError, OutcomeUnknownError) as error:
        if isinstance(error, ApiError) and not error.follows_lost_answer:
            raise
        try:
            live = await api.get(path)
        except StackdeckError as failure:
            raise outcome_unknown(f"{error}; looking it up failed too: {failure}") from error
        if live and is_ours(live):
            return live
        # The program may have chosen a manager's name that others use too.
        if live and any(ownership.is_applied_by(entry, manager) for entry in ownership.entries(live)):
            raise outcome_unknown(
                f"the cluster's response was lost, and the retry failed: {error}"
            ) from error
        raise
