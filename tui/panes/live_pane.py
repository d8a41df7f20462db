"""The base class of the panes that show real objects, with their events, logs and a shell."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TypeVar

from rich.text import Text

from engine.api.stack import LiveView
from engine.model.errors import StackdeckError
from engine.model.live import LiveObject
from engine.model.plan import Plan
from engine.model.review import Subject
from engine.model.urn import Urn
from tui.flows.context import StackContext
from tui.flows.external_programs import open_shell
from tui.flows.last_change import show_last_change
from tui.panes.pane import StackPane
from tui.views.live import LiveResource, event_lines, status_page
from tui.views.review import ReviewLine
from tui.views.text import joined, literal
from tui.views.values import body_lines
from tui.widgets.detail import Feed, Page

T = TypeVar("T")

_LOG_LINES_KEPT = 2000
_SECONDS_BETWEEN_PAINTS = 0.05
_SECONDS_BEFORE_RETRY = 3.0


class LivePane(StackPane[T]):
    def __init__(self, ui: StackContext) -> None:
        super().__init__(ui)
        self._chosen: tuple[str, str] | None = None
        self._before_restart = False

    def object_pages(self, item: LiveResource, offers: list[Text]) -> list[Page]:
        pages = [Page("Status", status_page, item, offers)]
        if item.live and item.live.version:
            pages.append(Page("Properties", _body, self.model.live, item.live.key, item.live.version))
        return pages

    def feeds(self, key: str) -> list[Page]:
        live, live_snapshot = self.model.live, self.model.live_snapshot
        if key not in live_snapshot.objects or not live_snapshot.objects[key].version:
            return []
        feeds: list[Page] = [Feed("Events", _events, live, key)]
        if containers := self._containers(key):
            pod, container = self._choice(containers)
            toggle_label = "current log" if self._before_restart else "before its restart"
            about = [
                literal(container if pod.key == key else f"{pod.name} / {container}", "heading"),
                self.offer("container", f"next of {len(containers)}") if len(containers) > 1 else None,
                self.offer("previous_log", toggle_label) if pod.restarts or self._before_restart else None,
            ]
            # A container that starts or ends has a new log.
            container_state = pod.restarts, pod.status
            log = Feed(
                "Logs", _logs, live, joined(about), pod.key, container, self._before_restart, container_state
            )
            feeds.append(log.tailed())
        return feeds

    def property_owner(self) -> tuple[Urn | None, Plan | None]:
        """Return the resource under the cursor, and the plan that its paths are in."""
        raise NotImplementedError

    def action_last_change(self) -> None:
        key, (urn, plan) = self.detail.lines.cursor_key, self.property_owner()
        if isinstance(key, ReviewLine) and key.edit.subject in (Subject.PROPERTY, Subject.TEXT):
            urn, key = key.occurrences[0].urn, key.occurrences[0].named
        if urn and isinstance(key, tuple) and key:
            self.ui.begin(lambda ui: show_last_change(ui, urn, key, plan))
        else:
            self.ui.say(
                f"Move to an edit or an input first: {self.ui.keys['other_side']} goes to the details."
            )

    def action_container(self) -> None:
        if containers := self._containers_here():
            after = containers.index(self._choice(containers)) + 1
            pod, container = containers[after % len(containers)]
            self._chosen, self.detail.wanted = (pod.key, container), "Logs"

    def action_previous_log(self) -> None:
        if self._containers_here():
            self._before_restart, self.detail.wanted = not self._before_restart, "Logs"

    def action_shell(self) -> None:
        if containers := self._containers_here():
            pod, container = self._choice(containers)
            self.ui.begin(lambda ui: open_shell(ui, pod, container))

    def on_cursor_move(self) -> None:
        self._before_restart = False
        super().on_cursor_move()

    def _containers_here(self) -> list[tuple[LiveObject, str]]:
        found = self._containers(self.rows.current.key) if self.rows.current else []
        if not found:
            self.ui.say("This has no pod.")
        return found

    def _containers(self, key: str) -> list[tuple[LiveObject, str]]:
        """List the containers under a row, starting with those of the least healthy pod."""
        pods = sorted(self.model.live_snapshot.family(key), key=lambda each: -each.health)
        return [(pod, container) for pod in pods for container in pod.containers]

    def _choice(self, containers: list[tuple[LiveObject, str]]) -> tuple[LiveObject, str]:
        return next((each for each in containers if (each[0].key, each[1]) == self._chosen), containers[0])


def _body(live: LiveView, key: str, version: str) -> list[Text]:
    """Render an object. `version` is only part of the page's cache key."""
    return list(body_lines(live.body(key), at=()))


async def _events(live: LiveView, key: str) -> AsyncGenerator[list[Text], None]:
    yield []
    async with aclosing(live.events(key)) as versions:
        async for events in versions:
            yield event_lines(events)
            await asyncio.sleep(_SECONDS_BETWEEN_PAINTS)


async def _logs(
    live: LiveView, head: Text, pod: str, container: str, previous: bool, container_state: object
) -> AsyncGenerator[list[Text], None]:
    """Follow a container's log. `container_state` is only part of the page's cache key."""
    lines: deque[Text] = deque(maxlen=_LOG_LINES_KEPT)
    yield [head]
    while True:
        try:
            async with aclosing(live.logs(pod, container, previous=previous)) as batches:
                await anext(batches)
                lines.clear()
                async for batch in batches:
                    lines.extend(map(literal, batch))
                    yield [head, *lines]
                    await asyncio.sleep(_SECONDS_BETWEEN_PAINTS)
        except StackdeckError as error:
            yield [head, *lines, literal(error.diagnostic.message, "warning")]
            await asyncio.sleep(_SECONDS_BEFORE_RETRY)
        else:
            yield [head, *lines, literal("(end of the log)", "muted")]
            return
