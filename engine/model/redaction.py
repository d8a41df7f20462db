"""Masks secrets in free text, where no `Secret` wrapper marks them: logs, errors and a program's output."""

import base64
import json
import re
from dataclasses import replace

from engine.model.diagnostic import Diagnostic
from engine.model.values import MASK, Secret, Value, leaves, reveal

# Masking anything shorter would blank out ordinary words and numbers, and show the secret by doing so.
_SHORTEST = 4
_SHORTEST_LINE = 8


class Redactor:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._spellings: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def learn(self, value: Value) -> None:
        """Remember every secret in `value`."""
        for secret in leaves(value):
            if isinstance(secret, Secret):
                for leaf in leaves(reveal(secret)):
                    if isinstance(leaf, str | int | float) and not isinstance(leaf, bool):
                        self._learn_text(str(leaf))

    def _learn_text(self, text: str) -> None:
        if len(text) < _SHORTEST or text in self._seen:
            return
        self._seen.add(text)
        self._spellings |= {
            text,
            repr(text)[1:-1],
            json.dumps(text)[1:-1],
            base64.b64encode(text.encode(errors="replace")).decode(),
            # Output is masked a line at a time.
            *(line.strip() for line in text.splitlines() if len(line.strip()) >= _SHORTEST_LINE),
        }
        if len(text.strip()) >= _SHORTEST:
            self._spellings.add(text.strip())
        self._pattern = None

    def mask(self, text: str) -> str:
        if not self._spellings:
            return text
        if self._pattern is None:
            longest_first = sorted(self._spellings, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(re.escape, [MASK, *longest_first])))
        return self._pattern.sub(MASK, text)

    def mask_diagnostic(self, diagnostic: Diagnostic) -> Diagnostic:
        return replace(
            diagnostic,
            message=self.mask(diagnostic.message),
            hint=self.mask(diagnostic.hint),
            frames=tuple(replace(frame, code=self.mask(frame.code)) for frame in diagnostic.frames),
        )
