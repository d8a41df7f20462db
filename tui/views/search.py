"""What the user types after `/`: words that must all match, with `a|b` for either and `!a` for not."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rich.text import Text

from engine.model.values import Value


@dataclass(frozen=True, slots=True)
class _Term:
    is_negated: bool
    anywhere: re.Pattern[str]
    at_word_start: re.Pattern[str]


@dataclass(frozen=True, slots=True)
class Query:
    """It ignores case. A query without a word is false, and matches everything."""

    terms: tuple[_Term, ...]

    def __bool__(self) -> bool:
        return bool(self.terms)

    def matches(self, text: str, content: Callable[[], str] = str) -> bool:
        """Match `text` anywhere, and `content` at the start of a word: `cart` doesn't find the flag `newCart`."""
        return all(
            bool(term.anywhere.search(text) or term.at_word_start.search(content())) != term.is_negated
            for term in self.terms
        )

    def highlighted(self, line: Text) -> Text:
        spans = [
            match.span()
            for term in self.terms
            if not term.is_negated
            for match in term.anywhere.finditer(line.plain)
        ]
        line = line.copy() if spans else line
        for span in spans:
            line.stylize("match", *span)
        return line


@functools.lru_cache(maxsize=8)
def parse_query(typed: str) -> Query:
    terms = []
    for word in typed.split():
        if pattern := "|".join(re.escape(each) for each in word.removeprefix("!").split("|") if each):
            # A word that starts with punctuation, such as `:1.5`, can follow anything.
            at_start = rf"(?:(?<![^\W_])|(?=[\W_]))(?:{pattern})"
            terms.append(_Term(word.startswith("!"), re.compile(pattern, re.I), re.compile(at_start, re.I)))
    return Query(tuple(terms))


def searchable(*values: Value) -> str:
    """Join the keys and plain values inside `values`. Secrets are left out."""

    def texts(value: Value) -> Iterator[str]:
        if isinstance(value, dict):
            yield from value
            value = list(value.values())
        if isinstance(value, list):
            for item in value:
                yield from texts(item)
        elif isinstance(value, str | int | float):
            yield str(value)

    return "\n".join(texts(list(values)))
