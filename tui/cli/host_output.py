"""Output of the `hosts` commands. Results go to stdout, and progress to stderr."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from engine.api.hosts import AdHocResult, RunListener
from engine.model.values import Props, Value
from tui.cli.terminal import notices, results, show, show_json
from tui.views.text import and_more, duration, literal, paragraph, plural

_MAX_NAMES = 10
_LOG_STYLES = {"err": "error", "warning": "warning"}
_DIFF_STYLES = {"+": "success", "-": "error", "@": "muted"}


@dataclass(frozen=True)
class HostOutput(RunListener):
    is_plan: bool
    as_json: bool
    is_streaming: bool
    is_verbose: bool

    def began(self, title: str, targets: Sequence[str]) -> None:
        if self.is_plan:
            show([literal(f"Starting {title} on {_names(targets)}", "muted")], notices)

    def printed(self, target: str, line: str, is_error: bool) -> None:
        if self.is_streaming:
            show([literal(f"[{target}] {'err' if is_error else 'out'}: ", "muted") + literal(line)], notices)

    def finished(self, result: Props) -> None:
        if self.is_plan and (self.is_verbose or result["status"] != "success" or result["action"] == "apply"):
            show(_result_lines(result), notices)
        elif not (self.is_plan or self.as_json):
            show(_result_lines(result))

    def said(self, message: str, *, is_verbose: bool) -> None:
        if self.is_verbose or not is_verbose:
            show(paragraph(message), notices)

    def ended(self, outcome: AdHocResult, seconds: float) -> None:
        value = outcome.value
        if self.as_json:
            about = {} if self.is_plan else {"target_count": len(value), "elapsed_time": int(seconds)}
            show_json(value if self.is_plan else {"items": value, **about})
        elif not self.is_plan:
            show(_summary(value, seconds))
        elif outcome.ok:
            show([literal(f"The plan succeeded in {duration(seconds)}.", "success")], notices)
            show(paragraph(_text(value)) if value is not None else [], results)
        else:
            show(paragraph(f"The plan failed: {value['msg']}", "error"), notices)


def _result_lines(result: Props) -> list[Text]:
    value = dict(result["value"])
    if result["action"] == "apply" and "report" in value:
        return _apply_lines(result["target"], value)
    if error := value.pop("_error", None):
        lines = [literal(f"Failed on {result['target']}:", "error"), *paragraph(str(error["msg"]), "", "  ")]
    else:
        lines = [literal(f"Finished on {result['target']}:", "success")]
    printed = value.pop("_output", "")
    texts = [printed, value] if result["action"] == "task" else [printed, value.get("merged_output")]
    return lines + [line for each in texts if each for line in paragraph(_text(each), "", "  ")]


def _apply_lines(target: str, value: Props) -> list[Text]:
    """List each change, failure and diff of an `apply` block, and then the counts."""
    word, style = ("Failed", "error") if "_error" in value else ("Finished", "success")
    lines = [literal(f"{word} on {target}:", style)]
    for log in value["report"].get("logs", []):
        message = log.get("message", "")
        if "diff" in log.get("tags", ()):
            lines += [
                literal(f"    {each}", _DIFF_STYLES.get(each[:1], "")) for each in message.split("\n")[2:-1]
            ]
        else:
            first, _, rest = message.partition("\n")
            style = _LOG_STYLES.get(log.get("level"), "")
            lines.append(literal(f"  {log.get('source')}: {first}", style))
            lines += paragraph(rest, style, "    ") if rest else []
    return [*lines, literal(f"  {value['_output']}", "muted")]


def _summary(items: list[Props], seconds: float) -> list[Text]:
    lines = []
    for status, word, style in ("success", "Succeeded", "success"), ("failure", "Failed", "error"):
        if names := [each["target"] for each in items if each["status"] == status]:
            listed = ", ".join(names) if status == "failure" else _names(names)
            lines.append(literal(f"{word} on {plural(len(names), 'target')}: {listed}", style))
    return [*lines, literal(f"Ran on {plural(len(items), 'target')} in {duration(seconds)}", "muted")]


def _names(names: Sequence[str]) -> str:
    return and_more(names, _MAX_NAMES) or "no target"


def _text(value: Value) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
