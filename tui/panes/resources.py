"""The Resources tab: the stack's live resources, and the objects that they own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from rich.text import Text

from engine.model.diagnostic import Location
from engine.model.live import Health
from engine.model.record import Record
from engine.model.update import Update
from engine.model.urn import Urn
from tui.flows import reading
from tui.flows import resources as flows
from tui.flows.context import StackContext
from tui.flows.external_programs import open_editor
from tui.models.workbench import WorkbenchModel
from tui.panes.workload_pane import WorkloadPane
from tui.views.diagnostics import diagnostic_lines
from tui.views.history import resource_history
from tui.views.live import LiveResource, resource_cells, resource_nodes, resources_summary
from tui.views.rows import Cells, Label
from tui.views.search import searchable
from tui.views.step_pages import properties_page, record_title
from tui.views.text import joined, literal
from tui.views.tree import TreeNode
from tui.widgets.detail import Page


class ResourcesPane(WorkloadPane[LiveResource]):
    NAME = "resources"

    def __init__(self, ui: StackContext) -> None:
        super().__init__(ui)
        self._summary = Text()

    def sources(self) -> object:
        return self.model.stored.snapshot, self.model.live_snapshot, self.model.shows_drift

    def nodes(self) -> list[TreeNode[LiveResource]]:
        nodes = resource_nodes(
            self.model.stored.snapshot.records, self.model.live_snapshot, with_drift=self.model.shows_drift
        )
        self._summary = resources_summary([node.item for node in nodes])
        return nodes

    def label(self, item: LiveResource) -> Label:
        return item.label

    def cells(self, item: LiveResource) -> Cells:
        return resource_cells(item)

    def words(self, item: LiveResource) -> str:
        type_ = item.record.urn.type if item.record else ""
        return f"{super().words(item)} {type_} {item.health.name} {self.cells(item).status.plain}"

    def content(self, item: LiveResource) -> str:
        return searchable(item.record.inputs) if item.record else ""

    def property_owner(self) -> tuple[Urn | None, None]:
        item = self.rows.item
        return item.record.urn if item and item.record else None, None

    def is_highlighted(self, item: LiveResource) -> bool:
        return item.has_problem

    def heading(self) -> Text:
        reader = self.model.reader
        activity = (
            "reading…"
            if reader.is_reading
            else f"read every {reader.minutes:,} min"
            if reader.minutes
            else ""
        )
        return joined([self._summary, literal(activity, "muted")])

    def placeholder(self) -> list[Text]:
        if not self.model.stored.loaded:
            return []
        return [
            literal("The stack has no resources yet.", "muted"),
            self.offer("update", "create the program's resources"),
        ]

    def banner(self) -> list[Text]:
        if problem := self.model.stored.problems.get("state"):
            return diagnostic_lines(problem)
        problems = [("Not live: ", each) for each in self.model.live_snapshot.problems[:3]]
        if self.model.reader.problem and not problems:
            problems.append(("Not read: ", self.model.reader.problem))
        return [Text.assemble((what, "warning"), literal(" ".join(why.split()))) for what, why in problems]

    def subject(self, item: LiveResource) -> Text:
        if item.record:
            return record_title(item.record)
        return joined([literal(item.label.name, "heading"), literal(item.label.kind)])

    def pages(self, item: LiveResource) -> list[Page]:
        if item.record and item.record.init_errors and self.model.stored.active_holder:
            # A running update records each object as not ready, until it is.
            item = replace(item, record=replace(item.record, init_errors=()))
        missing = item.live is not None and item.live.health is Health.MISSING
        offers = [
            self.offer("revert_drift", "create it again" if missing else "revert"),
            self.offer(
                "accept_drift",
                "drop it from the state" if missing and item.record else "accept into the state",
            ),
        ]
        offers = offers if item.has_drifted else []
        if item.is_unwatched:
            offers.append(self.offer("read_objects", "read now"))
        pages = self.object_pages(item, [joined(offers)] if offers else [])
        if item.record and not (item.live and item.live.version):
            pages[1:] = [Page("Properties", properties_page, item.record)]
        if item.live:
            pages += self.feeds(item.live.key)
        elif item.record and not item.record.pending_delete:
            pages += self.feeds(item.record.urn)
        if item.record:
            pages.append(
                Page(
                    "History",
                    _history,
                    self.model,
                    item.record.urn,
                    self.model.stored.updates,
                    self.page_width,
                )
            )
        return pages

    def hints(self) -> Iterator[str]:
        item = self.rows.item
        if item and item.has_drifted:
            yield from ("revert_drift", "accept_drift")
        if self.model.live_snapshot.unwatched:
            yield "read_objects"
        yield from ("next_detail", "next_change", "filter")
        yield from self.live_hints()
        yield from self.workload_hints()
        if item and item.record:
            yield from ("protect", "forget")
        yield from ("import", "refresh", "edit", "copy", "palette")

    def _with_record(self, flow: Callable[[StackContext, Record], Any]) -> None:
        item = self.rows.item
        if item and (record := item.record):
            self.ui.begin(lambda ui: flow(ui, record))
        else:
            self.ui.say("This is not one of the stack's own resources.")

    def _with_drifted(self, item: LiveResource, flow: Callable[[StackContext, Record], Any]) -> None:
        """Run a flow on the item's resource. For an object of a release or a list, that is its owner."""
        owner = item.live.owner if item.live else None
        records = self.model.stored.snapshot.records
        record = item.record or next(
            (each for each in records if each.urn == owner and not each.pending_delete), None
        )
        if record:
            self.ui.begin(lambda ui: flow(ui, record))

    def action_revert_drift(self) -> None:
        item = self.rows.item
        if item is None or not item.has_drifted:
            self.ui.say("No drift has been found in this.")
        elif [each.field for each in item.drift] == ["metadata.uid"]:
            self.ui.say("It was recreated with the same fields, so there is nothing to revert.")
        else:
            self._with_drifted(item, flows.revert_drift)

    def action_accept_drift(self) -> None:
        if self.rows.item and self.rows.item.has_drifted:
            self._with_drifted(self.rows.item, flows.accept_drift)
        else:
            self.ui.say("No drift has been found in this.")

    def action_read_objects(self) -> None:
        reading.read_objects(self.ui)

    def action_read_interval(self) -> None:
        self.ui.begin(reading.set_read_interval)

    def action_protect(self) -> None:
        self._with_record(flows.toggle_protection)

    def action_forget(self) -> None:
        self._with_record(flows.forget)

    def action_import(self) -> None:
        self.ui.begin(flows.import_resource)

    def action_edit(self) -> None:
        item, plan = self.rows.item, self.model.planner.plan
        urn = item.record.urn if item and item.record else None
        places = (step.location for step in (plan.steps if plan else ()) if step.urn == urn)
        location = next(places, None) or Location(str(self.model.program_file))
        self.ui.begin(lambda ui: open_editor(ui, location))

    def action_copy(self) -> None:
        if not self.copy_yaml() and (item := self.rows.item):
            self.copy(*((item.record.urn, "the URN") if item.record else (item.label.name, "the name")))


def _history(model: WorkbenchModel, urn: str, updates: Sequence[Update], width: int) -> list[Text]:
    return resource_history(urn, map(model.report, updates), width)
