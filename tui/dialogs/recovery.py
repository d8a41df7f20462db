"""The dialog that reviews the operations of an interrupted update."""

from engine.model.recovery import Choice, Finding, Interrupted, Recovery
from tui.dialogs.dialog import ask
from tui.dialogs.form import Form, FormField
from tui.dialogs.picker import Option, Picked, Picker
from tui.views.recovery import consequence, finding_words, recovery_preamble
from tui.views.rows import Cells, Label
from tui.views.text import fitted, literal, plural

_WIDEST_CONSEQUENCE = 18


class RecoveryReview(Picker):
    """Collects the user's decisions in `choices`. It can be confirmed once every operation is decided."""

    def __init__(self, recovery: Recovery) -> None:
        self.choices: dict[str, Choice] = {}
        self._items = recovery.interrupted
        keys = {"a": "adopt", "f": "forget"} if any(each.needs_choice for each in self._items) else {}
        keys["y"] = "write this to the state"
        super().__init__("Recover", self._all_options(), keys, recovery_preamble(recovery), escape="later")
        self.add_class("-wide")

    def pick(self, picked: Picked) -> None:
        if picked.key == "y":
            if undecided := [each for each in self._items if self._is_undecided(each)]:
                self.show_remark(
                    [
                        literal(
                            f"Adopt or forget {plural(len(undecided), 'undecided object')} first.", "warning"
                        )
                    ]
                )
                self.rows.go_to(self._items.index(undecided[0]))
            else:
                self.answer(picked)
        elif not (item := self._items[picked.position]).needs_choice:
            self.show_remark([literal("This operation needs no decision.", "muted")])
        elif picked.key == "a" and item.needs_id:
            self.run_worker(self._adopt_by_id(item))
        else:
            self._decide(item, Choice(adopt=picked.key == "a"))

    async def _adopt_by_id(self, item: Interrupted) -> None:
        given = await ask(self.app, Form(f"Adopt {item.record.urn.label}", [FormField("id")]))
        if given and given["id"].strip():
            self._decide(item, Choice(True, given["id"].strip()))

    def _decide(self, item: Interrupted, choice: Choice) -> None:
        self.choices[item.key] = choice
        self.show_remark([])
        self.show(self._all_options())
        self.rows.move(1)

    def _is_undecided(self, item: Interrupted) -> bool:
        return item.needs_choice and item.finding is not Finding.OURS and item.key not in self.choices

    def _all_options(self) -> list[Option]:
        outcomes = [consequence(item, self.choices.get(item.key)) for item in self._items]
        width = min(_WIDEST_CONSEQUENCE, max((each.cell_len for each in outcomes), default=0)) + 2
        return [
            Option(
                Label(item.record.urn.name, item.record.urn.kind),
                Cells(fitted(outcome, width), finding_words(item)),
            )
            for item, outcome in zip(self._items, outcomes, strict=True)
        ]
