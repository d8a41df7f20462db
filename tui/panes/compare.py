"""The pane of a comparison: what differs on one side, with tick boxes for config, and the review on the other."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rich.text import Text

from engine.model.comparison import Comparison, ConfigValue, Section, Verdict
from engine.model.paths import PropertyPath
from engine.model.plan import Step
from tui.flows.context import ScreenContext
from tui.panes.pane import Pane
from tui.views import comparison as views
from tui.views.comparison import ComparisonLayout, ConfigLine
from tui.views.rows import Cells, Label
from tui.views.search import searchable
from tui.views.text import literal
from tui.views.tree import TreeNode
from tui.widgets.detail import Page


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    count: int = 0


Item: TypeAlias = Group | ConfigValue | Step

_ALL, _FOLDED = "all", "folded"


class ComparePane(Pane[Item]):
    NAME = "compare"

    def __init__(self, ui: ScreenContext, close: Callable[[], None]) -> None:
        super().__init__(ui)
        self.add_class("plan")
        self.comparison: Comparison | None = None
        self.problem: list[Text] = []
        """Why the stacks could not be compared."""
        self._ticked: frozenset[PropertyPath] = frozenset()
        self._content: dict[str, list[object]] = {}
        self._close = close

    def show(self, comparison: Comparison) -> None:
        """Show a comparison. Ticks are kept while its direction stays the same."""
        if self.comparison and self.comparison.target != comparison.target:
            self._ticked = frozenset()
        self.comparison, self.problem = comparison, []
        self._content = {_FOLDED: [[each.source, each.target] for each in comparison.folded]}
        for section in Section.RESOURCES, Section.OUTPUTS:
            for edit in views.edits_in(comparison, section):
                for each in edit.occurrences:
                    key = section if section is Section.OUTPUTS else each.key
                    self._content.setdefault(key, []).append([list(each.path), each.old, each.new])

    @property
    def ticked(self) -> list[ConfigValue]:
        return [each for each in self._tickable() if each.path in self._ticked]

    def _tickable(self) -> list[ConfigValue]:
        config = self.comparison.config if self.comparison else ()
        return [each for each in config if each.verdict is not Verdict.SAME]

    # Rows

    def sources(self) -> object:
        return self.comparison

    def nodes(self) -> list[TreeNode[Item]]:
        if (comparison := self.comparison) is None:
            return []
        nodes: list[TreeNode[Item]] = [TreeNode(_ALL, None, Group(_ALL, comparison.count))]

        def add(name: str, count: int, children: Sequence[tuple[str, Item]] = ()) -> None:
            if count or children:
                nodes.append(TreeNode(name, None, Group(name, count)))
                nodes.extend(TreeNode(key, name, item) for key, item in children)

        differing = sum(each.verdict is Verdict.DIFFERS for each in comparison.config)
        add(Section.CONFIG, differing, [(repr(each.path), each) for each in comparison.config])
        add(Section.OUTPUTS, len(views.edits_in(comparison, Section.OUTPUTS)))
        add(_FOLDED, len(comparison.folded))
        steps = sorted(comparison.steps, key=lambda step: (step.urn.name, step.urn.type))
        add(
            Section.RESOURCES, len(views.edits_in(comparison, Section.RESOURCES)), [(s.key, s) for s in steps]
        )
        return nodes

    def label(self, item: Item) -> Label:
        if isinstance(item, Step):
            return Label(item.urn.name, item.urn.kind)
        return Label(str(item.name))

    def cells(self, item: Item) -> Cells:
        assert self.comparison
        if isinstance(item, Step):
            return Cells(Text("    "), views.step_status(self.comparison, item))
        box = views.config_box(self._values_of(item), self._ticked)
        if isinstance(item, Group):
            return Cells(box, literal(f"{item.count:,}", "muted"), "heading")
        word = "unknown" if item.verdict is Verdict.NOT_COMPARED else item.verdict
        short = literal(word, "update" if item.verdict is Verdict.DIFFERS else "muted")
        return Cells(box, short, fuller=[views.config_status(self.comparison, item)])

    def _values_of(self, item: Item | None) -> list[ConfigValue]:
        """Return the config values that a row stands for, as far as the filter shows them."""
        if _is(item, _ALL, Section.CONFIG):
            return [each for each in self._tickable() if self.matches(each)]
        return [item] if isinstance(item, ConfigValue) and item.verdict is not Verdict.SAME else []

    def words(self, item: Item) -> str:
        return f"{super().words(item)} {'' if isinstance(item, Group) else self.cells(item).status.plain}"

    def content(self, item: Item) -> str:
        if isinstance(item, ConfigValue):
            return searchable(item.source, item.target)
        return searchable(self._content.get(item.key if isinstance(item, Step) else item.name, []))

    def is_highlighted(self, item: Item) -> bool:
        return isinstance(item, Step) or (isinstance(item, ConfigValue) and item.verdict is not Verdict.SAME)

    def heading(self) -> Text:
        return literal("Differences", "heading")

    def footnote(self) -> Text:
        return literal(f"{len(self.ticked):,} ticked" if self.ticked else "", "accent")

    def placeholder(self) -> list[Text]:
        return [] if self.problem else [literal("Comparing…", "muted")]

    def banner(self) -> list[Text]:
        if not self.problem and self._lacks_passphrase() and "fix" not in self.ui.keys.hidden:
            return [self.offer("fix", "enter the passphrase to compare secrets")]
        return self.problem

    def _lacks_passphrase(self) -> bool:
        return bool(self.comparison and self.comparison.count_secrets(Verdict.NOT_COMPARED))

    def hints(self) -> Iterator[str]:
        if self._tickable():
            yield from ("tick", "update")
        yield from ("stacks", "back", "filter", "open", "next_detail", "copy_review")

    # Details

    def subject(self, item: Item) -> Text:
        if isinstance(item, Step):
            return literal(item.urn.label, "heading")
        return literal("Review" if _is(item, _ALL) else item.name, "heading")

    def pages(self, item: Item) -> list[Page]:
        comparison = self.comparison
        assert comparison
        layout = ComparisonLayout(self.page_width, self.detail.opened, self._ticked)
        if isinstance(item, Step):
            return [Page("Diff", views.resource_diffs, comparison, [item])]
        if isinstance(item, ConfigValue) or item.name == _ALL:
            # A config value has one line, so the whole review stays in view while values are ticked.
            return [
                Page("Review", views.comparison_lines, comparison, layout),
                Page("Diff", views.resource_diffs, comparison, comparison.steps),
                Page("Folded", views.folded_lines, comparison),
            ]
        if item.name == _FOLDED:
            return [Page("Folded", views.folded_lines, comparison)]
        return [Page("Review", views.section_lines, comparison, Section(item.name), layout)]

    # Actions

    def action_tick(self) -> None:
        key = self.detail.lines.cursor_key if self.in_detail else None
        if isinstance(key, ConfigLine):
            self._toggle([each for each in self._tickable() if each.path == key.path])
        else:
            self._toggle([] if key else self._values_of(self.rows.item))

    def action_tick_all(self) -> None:
        self._toggle(self._values_of(Group(_ALL)))

    def _toggle(self, values: Sequence[ConfigValue]) -> None:
        paths = {each.path for each in values}
        if not paths:
            self.ui.say("Only config values that differ can be ticked.")
        self._ticked = self._ticked - paths if paths <= self._ticked else self._ticked | paths

    def go_back(self) -> None:
        self._close()


def _is(item: Item | None, *groups: str) -> bool:
    return isinstance(item, Group) and item.name in groups
