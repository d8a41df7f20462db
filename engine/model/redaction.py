"""Masks secrets in free text, where no `Secret` wrapper marks them: logs, errors and a program's output."""

import base64
import json
from dataclasses import replace
from urllib.parse import quote, quote_plus

from engine.model.diagnostic import Diagnostic
from engine.model.values import MASK, Secret, Value, leaves, plain_json, reveal

# Masking anything shorter would blank out ordinary words and numbers, and show the secret by doing so.
_SHORTEST = 4
_SHORTEST_LINE = 8


class Redactor:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._spellings: set[str] = set()

    def copy(self) -> "Redactor":
        other = Redactor()
        other._seen, other._spellings = set(self._seen), set(self._spellings)
        return other

    def learn(self, value: Value) -> None:
        """Remember every secret in `value`."""
        todo = [value] if plain_json(value) is None else []
        for item in todo:
            if isinstance(item, dict):
                # A release's copy of its inputs is secret as a whole, its name and namespace included.
                todo += (
                    each for key, each in item.items() if key != "__inputs" and not isinstance(each, str)
                )
            elif isinstance(item, list):
                todo += item
            elif isinstance(item, Secret):
                for leaf in leaves(reveal(item)):
                    if isinstance(leaf, str | int | float) and not isinstance(leaf, bool):
                        self._learn_text(str(leaf))

    def _learn_text(self, text: str) -> None:
        if len(text) < _SHORTEST or text in self._seen:
            return
        self._seen.add(text)
        data = text.encode(errors="replace")
        self._spellings |= {
            text,
            repr(text)[1:-1],
            json.dumps(text)[1:-1],
            json.dumps(text, ensure_ascii=False)[1:-1],
            repr(data)[2:-1],
            quote(data),
            quote(data, safe=""),
            quote_plus(data),
            base64.b64encode(data).decode(),
            # Output is masked a line at a time.
            *(line.strip() for line in text.splitlines() if len(line.strip()) >= _SHORTEST_LINE),
        }
        if len(text.strip()) >= _SHORTEST:
            self._spellings.add(text.strip())

    def mask(self, text: str) -> str:
        """Secrets that overlap get one mask, so that no part of either is left."""
        spans = []
        for spelling in (MASK, *self._spellings):
            start = text.find(spelling)
            while start >= 0:
                spans.append((start, start + len(spelling)))
                start = text.find(spelling, start + 1)
        parts, shown_from = [], 0
        for start, end in sorted(spans):
            if start >= shown_from:
                parts += [text[shown_from:start], MASK]
            shown_from = max(shown_from, end)
        return "".join([*parts, text[shown_from:]])

    def mask_diagnostic(self, diagnostic: Diagnostic) -> Diagnostic:
        return replace(
            diagnostic,
            message=self.mask(diagnostic.message),
            hint=self.mask(diagnostic.hint),
            frames=tuple(replace(frame, code=self.mask(frame.code)) for frame in diagnostic.frames),
        )
