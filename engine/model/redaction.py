"""The secrets that are known, and their masking in text: logs, errors and a program's output."""

import re
from contextlib import suppress
from dataclasses import replace

import orjson

from engine.model.credentials import credentials_in
from engine.model.diagnostic import Diagnostic
from engine.model.secret_parts import Origin, SecretPart, parts_of_plain, secret_parts
from engine.model.secret_search import MIN_SECRET_LENGTH, SecretSearch, spellings, word_positions
from engine.model.values import MASK, Value

_MIN_LINE_LENGTH = 8
# Any manifest has lines like these, and `kind: Config` is the start of `kind: ConfigMap`.
_KUBECONFIG_LINE = re.compile(r"(?:- )?(?:apiVersion|kind|name|namespace|cluster|user): .*|[\w -]+:")


class Redactor:
    def __init__(self, collector: "Redactor | None" = None, *, hides_code: bool = False) -> None:
        """`collector` also learns every secret that this redactor and its copies learn.

        With `hides_code`, here or in the collector, a diagnostic's frames lose their source lines.
        """
        self._hides_code: bool = hides_code or bool(collector and collector._hides_code)
        self.search = SecretSearch()
        """Finds the same secrets in values."""
        self._collector = collector
        self._seen: set[SecretPart] = set()
        self._spellings: set[str] = set()
        self._words: set[str] = set()

    def copy(self) -> "Redactor":
        other = Redactor(self._collector, hides_code=self._hides_code)
        other.search = self.search.copy()
        other._seen, other._spellings, other._words = set(self._seen), set(self._spellings), set(self._words)
        return other

    def learn(self, value: Value, *, declared: bool = False) -> None:
        """Remember every secret in `value`. `declared` says that the user chose each one to be secret."""
        for part in secret_parts(value, declared=declared):
            # State that was read without a passphrase has the mask for each secret.
            if part not in self._seen and part.text != MASK:
                for each in part, *_parts_inside(part):
                    self._learn_part(each)

    def _learn_part(self, part: SecretPart) -> None:
        if self._collector and part not in self._collector._seen:
            self._collector._learn_part(part)
        self._seen.add(part)
        text, match = part.text, part.match
        if match:
            self.search.add(text, match)
        if len(text.strip()) >= MIN_SECRET_LENGTH:
            self._spellings.update(spellings(text), _lines(text))
        elif text.strip() and (match or part.origin is Origin.MARKED):
            self._words.update(spellings(text))

    def mask(self, text: str) -> str:
        """Mask the known secrets in `text`. Overlapping secrets get one mask, so that no part of either is left."""
        spans = [(at, at + len(word)) for word in tuple(self._words) for at in word_positions(word, text)]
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
            frames=tuple(
                replace(frame, code="" if self._hides_code else self.mask(frame.code))
                for frame in diagnostic.frames
            ),
        )


def _lines(text: str) -> list[str]:
    """List the lines of a secret, because output is masked one line at a time."""
    lines = [line for line in map(str.strip, text.splitlines()) if len(line) >= _MIN_LINE_LENGTH]
    if "clusters:" in lines:
        return [line for line in lines if not _KUBECONFIG_LINE.fullmatch(line)]
    return lines


def _parts_inside(whole: SecretPart) -> list[SecretPart]:
    """Find what a program or a provider may take out of a secret that is JSON, a URL or a file."""
    found = [SecretPart(each, "", Origin.MARKED) for each in credentials_in(whole.text)]
    # Other JSON may be a file of ordinary settings that is secret for one of them.
    if whole.origin is Origin.DECLARED and whole.text.lstrip().startswith(("{", "[")):
        with suppress(orjson.JSONDecodeError):
            found += parts_of_plain(orjson.loads(whole.text), "", Origin.MARKED)
    return [part for part in found if part.match]
