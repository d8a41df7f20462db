"""The base class of the panes that show real objects, with their events and logs, a shell and port forwards."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import TypeVar

from rich.text import Text

from engine.api.stack import LiveView
from engine.model.live import LiveObject
from engine.model.logs import LogSource
from engine.model.plan import Plan
from engine.model.review import Subject
from engine.model.urn import Urn
from engine.model.values import MASK
from tui.flows.context import StackContext
from tui.flows.external_programs import open_shell
from tui.flows.forwarding import forward_port, list_forwards
from tui.flows.last_change import show_last_change
from tui.models.log import LogSources
from tui.panes.pane import StackPane
from tui.views.live import LiveResource, event_lines, status_page
from tui.views.live_tables import condition_lines, usage_lines
from tui.views.live_yaml import yaml_lines, yaml_text
from tui.views.log import LogFormat
from tui.views.port_forwards import banner_lines
from tui.views.review import ReviewLine
from tui.views.text import joined, literal, plural
from tui.widgets.detail import Feed, LogPage, Page

T = TypeVar("T")

_SECONDS_BETWEEN_PAINTS = 0.05
_YAML = "YAML"


class LivePane(StackPane[T]):
    def __init__(self, ui: StackContext) -> None:
        super().__init__(ui)
        self._log_sources = LogSources()
        self._chosen: LogSource | None = None
        """The one container whose log is shown. Without one, those of all the row's containers are."""
        self._before_restart = False
        self._log_format = LogFormat()
        self._log_row = ""
        """The row whose log is open. It keeps that page while it has no pod."""

    def object_pages(self, item: LiveResource, offers: list[Text]) -> list[Page]:
        if not (item.live and item.live.version):
            return [Page("Status", status_page, item, offers)]
        live, key = self.model.live, item.live.key
        has_pods = any(each.containers for each in self.model.live_snapshot.family(key))
        return [
            Feed("Status", _status, live, key, item, offers, has_pods),
            Page(_YAML, _yaml, live, key, item.live.version),
        ]

    def feeds(self, key: str) -> list[Page]:
        found = self.model.live_snapshot.objects.get(key)
        feeds: list[Page] = [Feed("Events", _events, self.model.live, key)] if found and found.version else []
        if self._sources(key) or key == self._log_row:
            self._log_row = key if self.detail.wanted == "Logs" else ""
            feeds.append(self._log_page(key))
        return feeds

    def _log_page(self, key: str) -> LogPage:
        sources, previous, objects = (
            self._sources(key),
            self._before_restart,
            self.model.live_snapshot.objects,
        )
        chosen = self._chosen if self._chosen in sources else None
        shown = [chosen] if chosen else sources
        pods = {each.key: objects[each.key] for each in shown}
        title = f"{plural(len(shown), 'container')} of {plural(len(pods), 'pod')}"
        if len(shown) == 1:
            pod, container = pods[shown[0].key], shown[0].container
            title = container if pod.key == key else f"{pod.name} / {container}"
        has_restarted = previous or any(each.restarts for each in pods.values())
        head = [
            literal(title if shown else "no pods", "heading"),
            literal("before the last restart", "warning") if previous else None,
            self.offer("container", f"next of {len(sources)}" if chosen else "only one")
            if sources[1:]
            else None,
            self.offer("previous_log", "current log" if previous else "before a restart")
            if has_restarted
            else None,
        ]

        def read() -> list[LogSource]:
            return [chosen._replace(label="")] if chosen else self._sources(key)

        follow = partial(self.model.live.logs, read, previous=previous)
        placeholder = "There is no log from before a restart." if previous else "No lines yet."
        return LogPage((chosen, previous), follow, joined(head), self._log_format, placeholder)

    def reminders(self) -> list[Text]:
        return banner_lines(self.model.live_snapshot.forwards, self.offer("port_forwards", "list or stop"))

    def live_hints(self) -> Iterator[str]:
        found = self._object_here()
        if isinstance(self.detail.page, LogPage):
            yield from ("wrap_log", "log_times")
        if found and found.containers:
            yield from ("shell", "previous_log")
        if found and (found.kind == "Service" or self._sources(found.key)):
            yield "port_forward"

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
        if sources := self._sources_here():
            # The order stays the same while the pods' health changes.
            choices: list[LogSource | None] = [None, *sorted(sources, key=lambda each: each.label)]
            after = choices.index(self._chosen if self._chosen in sources else None) + 1
            self._chosen = choices[after % len(choices)] if len(sources) > 1 else None
            self.detail.wanted = "Logs"

    def action_previous_log(self) -> None:
        if self._sources_here():
            self._before_restart, self.detail.wanted = not self._before_restart, "Logs"

    def action_wrap_log(self) -> None:
        self._format_log(replace(self._log_format, wraps=not self._log_format.wraps))

    def action_log_times(self) -> None:
        self._format_log(replace(self._log_format, times=not self._log_format.times))

    def _format_log(self, format_: LogFormat) -> None:
        if isinstance(self.detail.page, LogPage) or self._sources_here():
            self._log_format, self.detail.wanted = format_, "Logs"

    def action_shell(self) -> None:
        if sources := self._sources_here():
            source = self._chosen if self._chosen and self._chosen in sources else sources[0]
            pod = self.model.live_snapshot.objects[source.key]
            self.ui.begin(lambda ui: open_shell(ui, pod, source.container))

    def action_port_forward(self) -> None:
        if found := self._object_here():
            self.ui.begin(lambda ui: forward_port(ui, found))
        else:
            self.ui.say("Move to a pod, a workload or a Service that is in the cluster.")

    def action_port_forwards(self) -> None:
        self.ui.begin(list_forwards)

    def copy_yaml(self) -> bool:
        """Copy the object if its YAML is the open page, and return whether it is."""
        page, found = self.detail.page, self._object_here()
        if not (page and page.name == _YAML and found):
            return False

        async def copy() -> None:
            text = await asyncio.to_thread(lambda: yaml_text(self.model.live.body(found.key)))
            self.copy(text, "the YAML, with its secrets masked" if MASK in text else "the YAML")

        self.ui.tasks.start("copy", copy)
        return True

    def on_cursor_move(self) -> None:
        if self.detail_key() != self.detail.key:
            self._before_restart, self._chosen, self._log_row = False, None, ""
        super().on_cursor_move()

    def _object_here(self) -> LiveObject | None:
        found = self.model.live_snapshot.objects.get(self.rows.current.key) if self.rows.current else None
        return found if found and found.version else None

    def _sources_here(self) -> list[LogSource]:
        found = self._sources(self.rows.current.key) if self.rows.current else []
        if not found:
            self.ui.say("No pod has been found for this.")
        return found

    def _sources(self, key: str) -> list[LogSource]:
        return self._log_sources.below(key, self.model.stored.snapshot.records, self.model.live_snapshot)


def _yaml(live: LiveView, key: str, version: str) -> list[Text]:
    """Render an object. `version` is only part of the page's cache key."""
    return yaml_lines(live.body(key))


async def _status(
    live: LiveView, key: str, item: LiveResource, offers: list[Text], has_pods: bool
) -> AsyncGenerator[list[Text], None]:
    body = await asyncio.to_thread(live.body, key)
    if not has_pods:
        yield status_page(item, offers, condition_lines(body))
        return
    async with aclosing(live.usage(key)) as measurements:
        async for usage in measurements:
            yield status_page(item, offers, usage_lines(usage), condition_lines(body))


async def _events(live: LiveView, key: str) -> AsyncGenerator[list[Text], None]:
    yield []
    async with aclosing(live.events(key)) as versions:
        async for events in versions:
            yield event_lines(events)
            await asyncio.sleep(_SECONDS_BETWEEN_PAINTS)
