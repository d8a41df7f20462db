"""One replica at a time works on a Stack: the one that holds its Lease.

Every change to the Lease is conditional on the version that was read. Whether it has expired is judged by how long
this process has seen it unchanged, so clocks need not agree. A holder that can't renew it gives up sooner than that.
"""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from engine.gitops.resource import Object, StackObject
from engine.kube.client import ApiError, ApiResource, KubeClient
from engine.model.errors import StackdeckError
from engine.support.tasks import uninterrupted

SECONDS = 15
_GIVE_UP_SECONDS = 10
_RENEW_SECONDS = 2

_LEASES = ApiResource("coordination.k8s.io/v1", "leases", namespaced=True)
_MANAGER = "stackdeck-lease"


class Lease:
    def __init__(self, api: KubeClient, stack: StackObject, identity: str) -> None:
        self._api = api
        self._identity = identity
        self._path = _LEASES.path(stack.namespace, stack.own_name)
        self._blank = {
            "apiVersion": _LEASES.api_version,
            "kind": "Lease",
            "metadata": stack.owned(stack.own_name),
        }
        self._version = ""
        self._seen_since = self._renewed = 0.0

    async def acquire(self) -> bool:
        found = await self._api.apply(self._path, self._blank, "stackdeck", force=True, dry_run=False)
        if found["metadata"]["resourceVersion"] != self._version:
            self._version, self._seen_since = found["metadata"]["resourceVersion"], time.monotonic()
        is_free = _holder(found) in ("", self._identity) or time.monotonic() - self._seen_since > SECONDS
        return is_free and await self._write(found, self._identity)

    async def during(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work`, and then release the Lease. If the Lease is lost, `work` is cancelled."""
        working, keeping = asyncio.ensure_future(work), asyncio.ensure_future(self._keep())
        try:
            await asyncio.wait([working, keeping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            keeping.cancel()
            await uninterrupted(asyncio.wait([working, keeping]))
            with suppress(StackdeckError):
                await self._change_own("")
        if working.cancelled():
            raise StackdeckError("the Stack's Lease was lost, so this replica has stopped following its run")
        working.result()

    async def _keep(self) -> None:
        """Renew the Lease until it is lost."""
        with suppress(TimeoutError):
            while True:
                async with asyncio.timeout(self._renewed + _GIVE_UP_SECONDS - time.monotonic()):
                    await asyncio.sleep(_RENEW_SECONDS)
                    with suppress(StackdeckError):
                        if not await self._change_own(self._identity):
                            return

    async def _change_own(self, holder: str) -> bool:
        """Set the holder, or return False if another replica holds it.

        The Lease is read first, since the response to an earlier write may have been lost.
        """
        found = await self._api.get(self._path)
        if found is None or _holder(found) != self._identity:
            return False
        await self._write(found, holder)
        return True

    async def _write(self, found: Object, holder: str) -> bool:
        spec = {
            "holderIdentity": holder or None,
            "leaseDurationSeconds": SECONDS,
            "renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
        }
        patch = {"metadata": {"resourceVersion": found["metadata"]["resourceVersion"]}, "spec": spec}
        asked = time.monotonic()
        try:
            await self._api.merge(self._path, patch, _MANAGER, dry_run=False)
        except ApiError as error:
            if error.code != HTTPStatus.CONFLICT:
                raise
            return False
        self._renewed = asked
        return True


def _holder(lease: Object) -> str:
    return str(lease.get("spec", {}).get("holderIdentity") or "")
