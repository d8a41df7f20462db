"""Previews that accept renames. Accepting one can reveal more, among its children and dependents."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from engine.model.plan import Plan, Rename, Request


async def preview_accepting_renames(
    preview: Callable[[Request], Awaitable[Plan]],
    request: Request,
    accepts: Callable[[tuple[Rename, ...]], bool],
) -> Plan:
    """Preview until a plan offers no new renames, or `accepts` declines them."""
    while True:
        plan, known = await preview(request), set(request.renames)
        offered = tuple(each for each in plan.renames if each not in known)
        if not offered or not accepts(offered):
            return plan
        request = replace(request, renames=request.renames + offered)
