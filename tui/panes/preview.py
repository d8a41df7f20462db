"""The Preview tab: the plan, and the progress of its update."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.text import Text

from engine.api.plans import describe_renames
from engine.model.access import Access
from engine.model.action import ActionRequest, Verb
from engine.model.diagnostic import Diagnostic, Location
from engine.model.drift import Drift
from engine.model.goal import Outcome
from engine.model.live import Health
from engine.model.parts import is_part, parts_of
from engine.model.plan import Kind, Op, Plan, Rename, Request, Step
from engine.model.urn import Urn
from tui.flows.actions import ask_and_run
from tui.flows.approving import propose
from tui.flows.context import StackContext
from tui.flows.external_programs import open_editor
from tui.models.restart_offer import RestartOffer
from tui.models.ticks import is_tickable
from tui.models.update import UpdateRun
from tui.panes.plan import PlanItem, PlanPane
from tui.panes.workload_pane import WorkloadPane
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.drift import field_lines
from tui.views.frame import blocker_lines
from tui.views.live import LiveResource, resource_cells
from tui.views.plan_tree import tickable
from tui.views.review import ReviewLayout, ReviewLine, stale_line, ticking_note
from tui.views.rows import Cells
from tui.views.source import source_page
from tui.views.step_rows import BOX_WIDTH, LEAD_WIDTH, active_cells, activity_text, planned_cells
from tui.views.summary import TITLES, plan_summary
from tui.views.text import joined, literal, paragraph, sections
from tui.views.tree import TreeNode
from tui.widgets.detail import Page


class PreviewPane(WorkloadPane[PlanItem], PlanPane):
    NAME = "preview"

    def __init__(self, ui: StackContext) -> None:
        super().__init__(ui)
        self.planner = ui.model.planner
        self._restart_offer = RestartOffer(ui.model)
        self._followed: UpdateRun | None = None
        self._is_following = False
        """Whether the cursor follows the update, which it does until the user moves it."""
        self._summary: tuple[Plan | None, Text] = None, Text()
        self._drift: tuple[Plan | None, dict[str, list[Drift]]] = None, {}

    @property
    def plan(self) -> Plan | None:
        return self.model.proposal or self.planner.plan or self.planner.latest

    def unplanned(self) -> tuple[Step, ...]:
        return self.model.run.unplanned if self.model.run and self.model.updating else ()

    def drift_of(self, step: Step) -> list[Drift]:
        if (plan := self.plan) is not self._drift[0]:
            self._drift = plan, {}
            for each in plan.drift if plan else ():
                self._drift[1].setdefault(each.urn, []).append(each)
        return self._drift[1].get(step.key, [])

    def _keeps_drift(self, step: Step) -> bool:
        return any(not each.reverted for each in self.drift_of(step))

    def redraw(self) -> None:
        self.set_class(self.model.updating, "-updating")
        super().redraw()
        run = self.model.run
        if run and run.running and run is not self._followed:
            self._followed, self._is_following = run, True
        if run and self._is_following:
            self._follow(run)

    def _follow(self, run: UpdateRun) -> None:
        """Put the cursor on the step that holds the update up, and after a success on the root."""
        focus = run.focus
        if focus and (self.step is None or self.step.key != focus.step.key):
            self.rows.find(lambda item: isinstance(item, Step) and item.key == focus.step.key, from_top=True)
        elif not focus and not run.running:
            self.rows.go_to(0)
        self._is_following = run.running

    def on_cursor_move(self) -> None:
        self._is_following = False
        super().on_cursor_move()

    def sources(self) -> object:
        return super().sources(), self.model.updating, self.model.live_snapshot

    def nodes(self) -> list[TreeNode[PlanItem]]:
        run = self.model.run if self.model.updating else None
        nodes = super().nodes()
        for node in self.plan_tree.nodes:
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

    def is_highlighted(self, item: PlanItem) -> bool:
        if isinstance(item, Step):
            return item.is_notable or self._keeps_drift(item)
        return isinstance(item, LiveResource) and item.has_problem

    def is_dimmed(self) -> bool:
        return self.planner.failure is not None and self.model.proposal is None

    def cells(self, item: PlanItem) -> Cells:
        if isinstance(item, LiveResource):
            return resource_cells(item, LEAD_WIDTH - 2)
        run = self.model.run
        if isinstance(item, Step) and run and run.running:
            return active_cells(item, run.activity.get(item.key), included=item.key in run.planned)
        if self.model.proposal or not isinstance(item, Step):
            return super().cells(item)
        return planned_cells(
            item,
            self.planner.ticks,
            group=self.plan_tree.group(item),
            marked=item.key in self.planner.marked,
            remark=self._remark(item),
            summary=self.plan_tree.summary(item),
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
        return literal(ticked if ticks.unticked and not self.model.proposal else "", "accent")

    def placeholder(self) -> list[Text]:
        return [literal("There is no plan yet." if self.planner.failure else "Running the program…", "muted")]

    def banner(self) -> list[Text]:
        lines = blocker_lines(self.model, self.ui.keys)
        if stale := self._restart_offer.workloads:
            what = "restart it" if len(stale) == 1 else f"restart all {len(stale):,}"
            lines += [stale_line(stale), joined([self.offer("restart", what), self.offer("back", "dismiss")])]
        return lines

    def pages(self, item: PlanItem) -> list[Page]:
        if isinstance(item, LiveResource):
            assert item.live is not None
            return [*self.object_pages(item, []), *self.feeds(item.live.key)]
        if not isinstance(item, Step):
            return super().pages(item)
        *first, needs, messages = super().pages(item)
        if self.model.stack.access is not Access.FULL:
            # A file may have secrets that the plan doesn't know of, and so can't mask.
            return [*first, needs, *self.feeds(item.key), messages]
        root, steps = self.model.stack.project.root, self.plan.steps if self.plan else ()
        source = Page("Source", source_page, root, self._location(item), steps, self.planner.revision)
        return [*first, source, needs, *self.feeds(item.key), messages]

    def action_copy(self) -> None:
        if not self.copy_yaml():
            super().action_copy()

    def property_owner(self) -> tuple[Urn | None, Plan | None]:
        return self.step.urn if self.step else None, self.plan

    def review_layout(self) -> ReviewLayout:
        unticked = None if self.model.proposal else frozenset(self.planner.ticks.unticked)
        return replace(super().review_layout(), unticked=unticked, restart_key=self.ui.keys["restart"])

    def around_diff(self, step: Step) -> tuple[list[Text], list[Text]]:
        drift = () if self.plan_tree.is_group(step) else self.drift_of(step)
        return self._before_diff(step), sections(*map(self._drift_lines, drift), self._about_step(step))

    def diagnostics(self) -> Sequence[Diagnostic]:
        if self.model.run and self.model.updating:
            return tuple(self.model.run.diagnostics)
        plan = self.model.proposal or self.planner.latest
        return plan.diagnostics if plan else ()

    def _before_diff(self, step: Step) -> list[Text]:
        lines = all_diagnostic_lines(
            each for each in self.diagnostics() if each.urn == step.urn and not each.is_error
        )
        activity = self.model.run.activity.get(step.key) if self.model.run else None
        if activity and activity.status:
            said = (
                f"{activity.outcome} in the last update: {activity.status}"
                if activity.outcome
                else activity.status
            )
            lines += paragraph(said[0].upper() + said[1:], "warning")
        if reason := self.planner.ticks.reasons.get(step.urn):
            state = "Unticked: it" if step.urn in self.planner.ticks.unticked else "Ticked: it is"
            lines.append(literal(f"{state} {reason}.", "warning"))
        if offered := self.planner.offered_renames if step.urn.is_root else self._offered_rename(step):
            question = literal(f"{describe_renames(offered)}? ", "warning")
            lines.append(question + self.offer("accept_rename", "accept, and change only the state"))
        return lines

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
        if step.is_notable or self.drift_of(step) or self.plan_tree.group(step):
            return []
        edit = self.offer("edit", f"edit {self._location(step)}")
        return [edit if self.plan_tree.is_group(step) else joined([literal("No changes", "heading"), edit])]

    def _location(self, step: Step | None) -> Location:
        """Return a step's source location, or the program's file if it has none, as after a deletion."""
        return (step and step.location) or Location(self.model.stack.project.label(self.model.program_file))

    def _offered_rename(self, step: Step) -> tuple[Rename, ...]:
        return tuple(each for each in self.planner.offered_renames if step.urn in (each.old, each.new))

    def hints(self) -> Iterator[str]:
        if self.model.updating:
            yield from ("next_detail", "next_change")
            return
        yield "update"
        if self.planner.offered_renames:
            yield "accept_rename"
        if self._restart_offer.workloads:
            yield "restart"
        yield "tick"
        if self.step and self.plan_tree.group(self.step):
            yield "open"
        if self.detail.lines.cursor_key is not None:
            yield "last_change"
        yield from ("filter", "edit", "refresh", "stacks", "destroy", "next_change", "next_detail")
        yield from ("copy_review", "hide_unchanged", "force_replacement", "watch", "palette")

    def on_row_click(self, column: int, clicks: int) -> None:
        if (
            0 <= column < BOX_WIDTH
            and (item := self.rows.item)
            and self.cells(item).lead.plain.startswith("[")
        ):
            self.in_detail = False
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
        step, key = self.step, self.detail.lines.cursor_key
        if isinstance(key, ReviewLine):
            self._toggle([each.owner for each in key.occurrences])
        elif step and step.record.parent and is_part(step.record):
            self.ui.say(f"This is part of {step.record.parent.label}, which is ticked as a whole.")
        elif step and (
            step.urn in self.planner.reverts or (self._keeps_drift(step) and not is_tickable(step))
        ):
            self.action_tick_drift()
        elif step and self.plan_tree.is_group(step):
            self._toggle(
                tickable([step, *self.shown_below(step)] if step.record.custom else self.shown_below(step))
            )
        else:
            self._toggle(tickable([step] if step else []))

    def _toggle(self, urns: Sequence[Urn]) -> None:
        ticks = self.planner.ticks
        urns = [urn for urn in dict.fromkeys(urns) if urn in ticks.tickable]
        if not urns:
            self.ui.say("There is no change here to tick.")
        elif self._may_choose():
            before, key = set(ticks.unticked), self.detail.lines.cursor_key
            others = ticks.toggle(urns)
            edits = (
                [each for each in self.plan_tree.review.edits if each is not key.edit]
                if isinstance(key, ReviewLine)
                else []
            )
            self.ui.say(
                ticking_note(
                    urns, others, before ^ ticks.unticked, edits, ticked=urns[0] not in ticks.unticked
                )
            )

    def action_tick_drift(self) -> None:
        step = self.step
        if step is None or not (self._keeps_drift(step) or step.urn in self.planner.reverts):
            self.ui.say("There is no drift here to tick.")
        elif self._may_choose():
            self.planner.toggle_revert(step.urn)

    def action_tick_all(self) -> None:
        self._toggle(tickable([node.item for node in self.plan_tree.nodes if self.matches(node.item)]))

    def action_force_replacement(self) -> None:
        step = self.step
        if not (step and step.old and step.new and step.new.provider and step.op is not Op.READ):
            self.ui.say("Only a resource that exists, and that the program declares, can be replaced.")
        elif self._may_choose():
            self.planner.toggle_replacement(step.urn)

    def action_accept_rename(self) -> None:
        if not self.planner.offered_renames and not self.planner.renames:
            self.ui.say("No rename was detected.")
        elif self._may_choose():
            (self.planner.accept_renames if self.planner.offered_renames else self.planner.drop_renames)()

    def action_undo_failure(self) -> None:
        if good := self.model.last_good_update:
            self.ui.begin(lambda ui: propose(ui, Request(Kind.ROLLBACK, version=good.version)))
        else:
            self.ui.say("There is no failed update to roll back. Use the History tab for other updates.")

    def action_restart(self) -> None:
        if stale := self._restart_offer.workloads:
            self.ui.begin(lambda ui: ask_and_run(ui, [ActionRequest(Verb.RESTART, urn) for urn in stale]))
        elif self.plan_tree.review.effect.stale and "restart" not in self.workload_hints():
            self.ui.say("Apply the update first. A restart now would read the old values again.")
        else:
            super().action_restart()

    def action_edit(self) -> None:
        failure = self.planner.failure
        location = (failure and failure.location) or self._location(self.step)
        self.ui.begin(lambda ui: open_editor(ui, location))

    def go_back(self) -> None:
        if self.model.run and not self.model.updating and self.model.run.errors and not self.planner.failure:
            self.model.run = None
        elif self._restart_offer.workloads:
            self._restart_offer.dismiss()
        elif self.planner.has_requests and self._may_choose():
            self.planner.clear_requests()
        elif self.model.is_in_grid and self.model.updating:
            self.ui.say("An update is running.")
        elif self.model.is_in_grid:
            self.ui.switch_to(None)
