"""The Preview tab: the plan, and the progress of its update."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from rich.text import Text

from engine.api.plans import part_steps
from engine.model.diagnostic import Diagnostic, Location
from engine.model.drift import Drift
from engine.model.goal import Outcome
from engine.model.live import Health
from engine.model.parts import is_part, parts_of
from engine.model.plan import Kind, Op, Plan, Rename, Request, Step
from tui.flows.approving import propose
from tui.flows.context import StackContext
from tui.flows.external_programs import open_editor
from tui.models.ticks import is_tickable
from tui.panes.live_pane import LivePane
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.drift import field_lines
from tui.views.frame import blocker_lines
from tui.views.live import LiveResource, resource_cells
from tui.views.rows import Cells, Label
from tui.views.source import source_page
from tui.views.step_pages import (
    diff_page,
    needs_page,
    output_page,
    outputs_diff,
    properties_page,
    record_title,
)
from tui.views.step_rows import BOX_WIDTH, LEAD_WIDTH, active_cells, activity_text, planned_cells
from tui.views.summary import TITLES, plan_summary, planned_word, steps_summary
from tui.views.text import and_more, joined, literal, paragraph, sections
from tui.views.tree import TreeNode, row_name, step_nodes
from tui.widgets.detail import Page

# A step's pods are listed under it while they roll out or fail.
Item: TypeAlias = Step | LiveResource


def _is_choice(item: Item | None) -> bool:
    return isinstance(item, Step) and is_tickable(item)


class PreviewPane(LivePane[Item]):
    NAME = "preview"

    def __init__(self, ui: StackContext) -> None:
        super().__init__(ui)
        self.planner = ui.model.planner
        self._only_changes = False
        self._split: bool | None = None
        self._user_has_moved = False
        self._placed_for: Plan | None = None
        self._summary: tuple[Plan | None, Text] = None, Text()
        self._drift: tuple[Plan | None, dict[str, list[Drift]]] = None, {}
        self._steps: tuple[object, list[TreeNode[Step]]] = (None, [])

    @property
    def plan(self) -> Plan | None:
        return self.model.proposal or self.planner.plan or self.planner.latest

    @property
    def step(self) -> Step | None:
        return self.rows.item if isinstance(self.rows.item, Step) else None

    def drift_of(self, step: Step) -> list[Drift]:
        if (plan := self.plan) is not self._drift[0]:
            self._drift = plan, {}
            for each in plan.drift if plan else ():
                self._drift[1].setdefault(each.urn, []).append(each)
        return self._drift[1].get(step.key, [])

    def _keeps_drift(self, step: Step) -> bool:
        return any(not each.reverted for each in self.drift_of(step))

    def redraw(self) -> None:
        super().redraw()
        if self.rows.rows and not self._user_has_moved and self.plan is not self._placed_for:
            self._placed_for = self.plan
            if not _is_choice(self.rows.item):
                self.rows.find(_is_choice, from_top=True)
                # The pane moved the cursor, not the user.
                self._user_has_moved = False

    def on_cursor_move(self) -> None:
        self._user_has_moved = True
        super().on_cursor_move()

    def sources(self) -> object:
        run = self.model.run if self.model.updating else None
        return self.plan, run and run.unplanned, self.model.live_snapshot, self._only_changes

    def nodes(self) -> list[TreeNode[Item]]:
        run = self.model.run if self.model.updating else None
        steps = (*(self.plan.steps if self.plan else ()), *(run.unplanned if run else ()))
        if steps != self._steps[0]:
            self._steps = steps, step_nodes(steps)
        nodes: list[TreeNode[Item]] = [TreeNode(node.key, node.parent, node.item) for node in self._steps[1]]
        for node in self._steps[1]:
            key = node.key
            if key not in self.model.live_snapshot.owned or parts_of(node.item.old):
                continue
            family = self.model.live_snapshot.family(key)
            rolling = run is not None and (node.parent if is_part(node.item.record) else key) in run.planned
            nodes += [
                TreeNode(pod.key, key, LiveResource(None, pod, pod, above=family[0]))
                for pod in family[1:]
                if pod.containers and (rolling or (pod.health is Health.FAILING and not family[0].finished))
            ]
        return nodes

    def label(self, item: Item) -> Label:
        return Label(row_name(item.record), item.urn.kind) if isinstance(item, Step) else item.label

    def words(self, item: Item) -> str:
        if isinstance(item, LiveResource):
            return super().words(item)
        return f"{item.urn.name} {item.urn.kind} {item.urn.type} {planned_word(item) or 'unchanged same'}"

    def is_highlighted(self, item: Item) -> bool:
        return item.is_notable or self._keeps_drift(item) if isinstance(item, Step) else item.has_problem

    def is_listed(self, item: Item) -> bool:
        return not self._only_changes or self.is_highlighted(item)

    def is_dimmed(self) -> bool:
        return self.planner.failure is not None and self.model.proposal is None

    def cells(self, item: Item) -> Cells:
        if isinstance(item, LiveResource):
            return resource_cells(item, LEAD_WIDTH - 2)
        run = self.model.run
        if run and run.running:
            return active_cells(item, run.activity.get(item.key), included=item.key in run.planned)
        if self.model.proposal:
            return planned_cells(item, None, marked=False)
        return planned_cells(
            item,
            self.planner.ticks,
            marked=item.key in self.planner.marked,
            remark=self._remark(item),
            has_drift=self._keeps_drift(item),
        )

    def _remark(self, step: Step) -> Text | None:
        last = self.model.run.activity.get(step.key) if self.model.run else None
        if self._offered_rename(step):
            return literal("renamed?", "accent")
        if last and last.outcome is Outcome.FAILED:
            return literal("failed last time", "error")
        if drift := self.drift_of(step):
            word = "missing" if drift[0].missing else "drifted"
            return literal(word if self._keeps_drift(step) else "undoes drift", "update")
        just_done = last and last.outcome is Outcome.DONE and not step.is_change and not self.planner.marked
        return activity_text(last) if last and just_done else None

    def heading(self) -> Text:
        plan = self.model.proposal or self.planner.plan
        if plan is None:
            return literal("no plan" if self.planner.failure else "planning", "muted")
        if self._summary[0] is not plan:
            self._summary = plan, plan_summary(plan)
        if self.is_dimmed():
            return literal(f"last good plan: {self._summary[1].plain}", "muted")
        kind = "" if plan.request.kind is Kind.UPDATE else f"{TITLES[plan.request.kind]}: "
        return Text.assemble((kind, "heading"), self._summary[1])

    def footnote(self) -> Text:
        ticks = self.planner.ticks
        ticked = f"{len(ticks.tickable) - len(ticks.unticked):,} of {len(ticks.tickable):,} ticked"
        return joined(
            [
                literal(ticked, "accent") if ticks.unticked and not self.model.proposal else None,
                literal("only changes", "muted") if self._only_changes else None,
            ]
        )

    def placeholder(self) -> list[Text]:
        if self.plan and self._only_changes:
            return [literal("No changes.", "muted"), self.offer("hide_unchanged", "show every resource")]
        return [literal("There is no plan yet." if self.planner.failure else "Running the program…", "muted")]

    def banner(self) -> list[Text]:
        return blocker_lines(self.model, self.ui.keys)

    def subject(self, item: Item) -> Text:
        if isinstance(item, Step):
            return record_title(item.record)
        return joined([literal(item.label.name, "heading"), literal(item.label.kind)])

    def pages(self, item: Item) -> list[Page]:
        if isinstance(item, LiveResource):
            assert item.live is not None
            return [*self.object_pages(item, []), *self.feeds(item.live.key)]
        steps, said = self.plan.steps if self.plan else (), self._diagnostics()
        return [
            Page(
                "Diff",
                diff_page,
                item,
                self._before_diff(item),
                self._after_diff(item),
                self.page_width,
                self._split,
            ),
            Page("Properties", properties_page, item.record),
            Page(
                "Source",
                source_page,
                self.model.stack.project.root,
                self._location(item),
                steps,
                self.planner.revision,
            ),
            Page("Needs", needs_page, item, steps),
            *self.feeds(item.key),
            Page("Output", output_page, said).counting(len(said)),
        ]

    def _diagnostics(self) -> Sequence[Diagnostic]:
        if self.model.run and self.model.updating:
            return tuple(self.model.run.diagnostics)
        plan = self.model.proposal or self.planner.latest
        return plan.diagnostics if plan else ()

    def _before_diff(self, step: Step) -> list[Text]:
        lines = all_diagnostic_lines(
            each for each in self._diagnostics() if each.urn == step.urn and not each.is_error
        )
        activity = self.model.run.activity.get(step.key) if self.model.run else None
        if activity and activity.status:
            state = f"{activity.outcome} in the last update" if activity.outcome else "waiting"
            lines += paragraph(f"{state.capitalize()}: {activity.status}", "warning")
        if reason := self.planner.ticks.reasons.get(step.urn):
            state = "Unticked: it" if step.urn in self.planner.ticks.unticked else "Ticked: it is"
            lines.append(literal(f"{state} {reason}.", "warning"))
        if rename := self._offered_rename(step):
            question = literal(f"Was {rename.old.label} renamed to {rename.new.label}? ")
            lines.append(question + self.offer("accept_rename", "move it in the state, and leave the object"))
        return lines

    def _after_diff(self, step: Step) -> list[Text]:
        return sections(*map(self._drift_lines, self.drift_of(step)), self._about_step(step))

    def _drift_lines(self, drift: Drift) -> list[Text]:
        what = "Deleted outside Stackdeck" if drift.missing else "Changed outside Stackdeck"
        heading = literal(f"{what}. The update {'undoes' if drift.reverted else 'leaves'} this.", "heading")
        offers = (
            []
            if drift.reverted or self.model.proposal
            else [self.offer("tick_drift", "undo it in the update")]
        )
        return [heading, *field_lines(drift.fields), *offers]

    def _about_step(self, step: Step) -> list[Text]:
        if (
            step.urn.is_root
            and self.plan
            and (lines := outputs_diff(self.plan.old_outputs, self.plan.new_outputs, 0))
        ):
            return lines
        if step.is_notable:
            parts = part_steps(step)
            return [Text.assemble(("Inside it: ", "muted"), steps_summary(parts))] if parts else []
        if self.drift_of(step):
            return []
        return [
            joined([literal("No changes", "heading"), self.offer("edit", f"edit {self._location(step)}")])
        ]

    def _location(self, step: Step | None) -> Location:
        """Return a step's source location, or the program's file if it has none, as after a deletion."""
        return (step and step.location) or Location(self.model.stack.project.label(self.model.program_file))

    def _offered_rename(self, step: Step) -> Rename | None:
        offered = self.planner.latest.renames if self.planner.latest else ()
        return next((each for each in offered if step.urn in (each.old, each.new)), None)

    def hints(self) -> Iterator[str]:
        if self.model.updating:
            yield from ("next_detail", "next_change")
            return
        yield "update"
        if self.step and self._offered_rename(self.step):
            yield "accept_rename"
        yield from ("tick", "filter", "edit", "refresh", "stacks", "destroy", "next_change", "next_detail")
        yield from ("hide_unchanged", "force_replacement", "watch", "palette")

    def on_row_click(self, column: int, clicks: int) -> None:
        if 0 <= column < BOX_WIDTH and self.step and (is_tickable(self.step) or self._keeps_drift(self.step)):
            self.action_tick()
            self.ui.redraw_soon()
        else:
            super().on_row_click(column, clicks)

    def _may_choose(self) -> bool:
        if self.model.updating or self.model.proposal:
            self.ui.say("The plan can't be changed while it is being applied.")
            return False
        return True

    def action_tick(self) -> None:
        ticks, step = self.planner.ticks, self.step
        if step and step.record.parent and is_part(step.record):
            self.ui.say(f"This is part of {step.record.parent.label}, which is ticked as a whole.")
        elif step and (
            step.urn in self.planner.reverts or (self._keeps_drift(step) and not is_tickable(step))
        ):
            self.action_tick_drift()
        elif step is None or step.urn not in ticks.tickable or not is_tickable(step):
            self.ui.say("There is no change here to tick.")
        elif self._may_choose() and (others := ticks.toggle(step.urn)):
            names = and_more([urn.label for urn in others], 3)
            dropped = step.urn in ticks.unticked
            why = f"depends on {step.urn.label}" if dropped else f"{step.urn.label} needs"
            self.ui.say(f"Also {'unticked' if dropped else 'ticked'} what {why}: {names}.")

    def action_tick_drift(self) -> None:
        step = self.step
        if step is None or not (self._keeps_drift(step) or step.urn in self.planner.reverts):
            self.ui.say("There is no drift here to tick.")
        elif self._may_choose():
            self.planner.toggle_revert(step.urn)

    def action_tick_all(self) -> None:
        if self._may_choose():
            self.planner.ticks.set_all(ticked=bool(self.planner.ticks.unticked))

    def action_hide_unchanged(self) -> None:
        self._only_changes = not self._only_changes

    def action_split_diff(self) -> None:
        self._split, self.detail.wanted = not self._split, "Diff"
        self.ui.say("Diffs are side by side where they fit." if self._split else "Diffs are unified.")

    def action_force_replacement(self) -> None:
        step = self.step
        if not (step and step.old and step.new and step.new.provider and step.op is not Op.READ):
            self.ui.say("Only a resource that exists, and that the program declares, can be replaced.")
        elif self._may_choose():
            self.planner.toggle_replacement(step.urn)

    def action_accept_rename(self) -> None:
        offered, step = self.planner.latest.renames if self.planner.latest else (), self.step
        known = [*self.planner.renames, *offered]
        here = [each for each in known if step and step.urn in (each.old, each.new)]
        if not here and not offered:
            self.ui.say("No rename was detected.")
        elif self._may_choose():
            self.planner.toggle_rename([*here, *offered][0])

    def action_undo_failure(self) -> None:
        if good := self.model.last_good_update:
            self.ui.begin(lambda ui: propose(ui, Request(Kind.ROLLBACK, version=good.version)))
        else:
            self.ui.say("There is no failed update to roll back. Use the History tab for other updates.")

    def action_edit(self) -> None:
        failure = self.planner.failure
        location = (failure and failure.location) or self._location(self.step)
        self.ui.begin(lambda ui: open_editor(ui, location))

    def action_copy(self) -> None:
        if isinstance(item := self.rows.item, Step):
            self.copy(item.urn, "the URN")
        elif item:
            self.copy(item.label.name, "the name")

    def go_back(self) -> None:
        if self.model.run and not self.model.updating and self.model.run.errors and not self.planner.failure:
            self.model.run = None
        elif self.planner.has_requests and self._may_choose():
            self.planner.clear_requests()
