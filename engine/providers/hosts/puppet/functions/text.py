"""Functions of text."""

import base64
import hashlib
import posixpath
import re
from collections.abc import Callable
from typing import Any

from engine.model.errors import StackdeckError
from engine.providers.hosts.puppet.calls import Function, Library
from engine.providers.hosts.puppet.limits import require_size
from engine.providers.hosts.puppet.patterns import Regexp
from engine.providers.hosts.puppet.values import as_text, flat, is_number, joined

library = Library()
_SPACE = " \t\n\v\f\r\0"
_FORMAT = re.compile(r"%(?:<(\w+)>)?([-+ 0#]*)(\d{0,4})(\.\d{1,3})?(?:\{(\w+)\}|(.?))", re.S)


def _on_each(change: Callable[[str], str]) -> Function:
    def run(value: str | int | float | list[Any] | dict[Any, Any]) -> Any:
        if isinstance(value, dict):
            return {run(key): run(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(run, value))
        return change(value) if isinstance(value, str) else value

    return Function(run)


library.update(
    upcase=_on_each(str.upper),
    downcase=_on_each(str.lower),
    capitalize=_on_each(str.capitalize),
    strip=_on_each(lambda text: text.strip(_SPACE)),
    lstrip=_on_each(lambda text: text.lstrip(_SPACE)),
    rstrip=_on_each(lambda text: text.rstrip(_SPACE)),
    chomp=_on_each(lambda text: text.removesuffix("\n").removesuffix("\r")),
    chop=_on_each(lambda text: text[: -2 if text.endswith("\r\n") else -1]),
)


@library.add()
def join(items: list[Any], between: str = "") -> Any:
    return joined(flat(items), between)


@library.add()
def split(text: str, pattern: str | Regexp) -> list[str]:
    regexp = Regexp.of(pattern)
    parts = regexp.split(text) if regexp.source else list(text)
    while parts and not parts[-1]:
        parts.pop()
    return parts


@library.add()
def match(text: str, pattern: str | Regexp) -> Any:
    return Regexp.of(pattern).search(text)


@library.add()
def regsubst(text: str | list[Any], pattern: str | Regexp, replacement: str, flags: str = "") -> Any:
    if isinstance(text, list):
        return [regsubst(each, pattern, replacement, flags) for each in text]
    options = "".join({"I": "i", "M": "m", "E": "x", "G": ""}[each] for each in flags)
    regexp, size = Regexp.of(f"(?{options}){Regexp.of(pattern).source}" if options else pattern), 0

    def replaced(found: Any) -> str:
        def part(escape: re.Match[str]) -> str:
            nonlocal size
            group = 0 if escape[1] == "&" else int(escape[1]) if escape[1].isdigit() else None
            made = "\\" if group is None else (found[group] if group <= len(found.groups()) else "") or ""
            require_size(text=(size := size + len(made)))
            return made

        nonlocal size
        require_size(text=(size := size + len(replacement)))
        return re.sub(r"\\([0-9&\\])", part, replacement)

    return regexp.replace(text, replaced, 0 if "G" in flags else 1)


@library.add()
def sprintf(pattern: str, *values: Any) -> str:
    rest, size = list(values), 0

    def formatted(found: re.Match[str]) -> str:
        nonlocal size
        name, kind = found[1] or found[5], found[6] or ("s" if found[5] else "")
        if kind == "%":
            return kind
        if not kind or kind not in "sdixXoeEfgGb":
            raise StackdeckError("`sprintf` supports %s, %d, %i, %x, %o, %b, %e, %f and %g")
        value = values[0][name] if name else rest.pop(0)
        if kind == "b":
            value, kind = int(f"{int(value):b}"), "d"
        value = as_text(value) if kind == "s" else float(value) if kind in "eEfgG" else int(value)
        made: str = f"%{found[2]}{found[3]}{found[4] or ''}{kind}" % value
        require_size(text=(size := size + len(made)))
        return made

    return _FORMAT.sub(formatted, pattern)


@library.add()
def prefix(items: list[Any], text: str = "") -> list[str]:
    require_size(text=len(items) * len(text))
    return [text + as_text(each) for each in items]


@library.add()
def suffix(items: list[Any], text: str = "") -> list[str]:
    require_size(text=len(items) * len(text))
    return [as_text(each) + text for each in items]


@library.add("stdlib::start_with", "start_with")
def start_with(text: str, starts: str | list[Any]) -> bool:
    return text.startswith(tuple(flat(starts)))


@library.add("stdlib::end_with", "end_with")
def end_with(text: str, ends: str | list[Any]) -> bool:
    return text.endswith(tuple(flat(ends)))


@library.add()
def basename(path: str, ending: str = "") -> str:
    return posixpath.basename(path.rstrip("/")).removesuffix(ending) or path[:1]


@library.add()
def dirname(path: str) -> str:
    return posixpath.dirname(path.rstrip("/") or path) or "."


@library.add("file::join")
def join_paths(path: str, *more: str) -> str:
    return re.sub("/+", "/", "/".join([path, *more]))


@library.add()
def shellquote(*words: Any) -> str:
    def quoted(word: str) -> str:
        if re.fullmatch(r"[\w@%+=:,./-]+", word, re.A):
            return word
        if "'" not in word and re.search(r'[!"`$\\]', word):
            return f"'{word}'"
        return '"' + re.sub(r'(["`$\\])', r"\\\1", word) + '"'

    return " ".join(quoted(as_text(each)) for each in flat(list(words)))


@library.add("shell_escape", "stdlib::shell_escape")
def shell_escape(word: Any) -> str:
    return re.sub(r"([^A-Za-z0-9_.,:+/@\n-])", r"\\\1", as_text(word)).replace("\n", "'\n'") or "''"


@library.add()
def shell_join(words: list[Any]) -> str:
    return " ".join(map(shell_escape, words))


@library.add()
def compare(left: str | int | float, right: str | int | float, ignores_case: bool = True) -> int:
    a, b = (each if is_number(each) or not ignores_case else str(each).lower() for each in (left, right))
    return _order(a, b)


def _order(a: Any, b: Any) -> int:
    return int(a > b) - int(a < b)


@library.add()
def versioncmp(left: str, right: str) -> int:
    for a, b in zip(*(re.findall(r"[-.]|\d+|[^-.\d]+", each) for each in (left, right)), strict=False):
        if a == b:
            continue
        for mark in "-.":
            if mark in (a, b):
                return -1 if a == mark else 1
        are_numbers = a.isdigit() and b.isdigit() and "0" not in (a[0], b[0])
        return _order(int(a), int(b)) if are_numbers else _order(a.upper(), b.upper())
    return _order(left, right)


@library.add("base64")
def base64_(action: str, text: str, method: str = "default") -> str:
    if action == "decode":
        return (base64.urlsafe_b64decode if method == "urlsafe" else base64.b64decode)(text).decode()
    encoded = {"default": base64.b64encode, "strict": base64.b64encode, "urlsafe": base64.urlsafe_b64encode}
    made = {"encode": encoded}[action][method](text.encode()).decode()
    return (
        "".join(f"{made[at : at + 60]}\n" for at in range(0, len(made), 60)) if method == "default" else made
    )


def _digest(algorithm: str) -> Function:
    def run(text: str) -> str:
        return hashlib.new(algorithm, text.encode(), usedforsecurity=False).hexdigest()

    return Function(run)


library.update({name: _digest(name) for name in ("md5", "sha1", "sha256")})
