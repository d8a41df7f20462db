"""The content of a File: inline text, a local file, or a rendered template. Every call blocks."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from engine.model.errors import MissingExtraError, StackdeckError
from engine.model.values import UNKNOWN, Props, Secret, Value, has_secret, has_unknown, reveal
from engine.providers.base.call_context import call_context
from engine.providers.hosts.target import HostTarget

MAX_TEXT = 1 << 20


def as_text(data: bytes) -> str | None:
    """Decode the data, or return None if it is binary or too large to diff."""
    try:
        return data.decode() if len(data) <= MAX_TEXT and b"\0" not in data else None
    except UnicodeDecodeError:
        return None


def read_source(folder: Path, name: str) -> bytes:
    path = folder / name
    try:
        data = path.read_bytes()
    except OSError as error:
        call_context().read({str(path): ""})
        raise StackdeckError(f"can't read {name}: {error.strerror}") from None
    call_context().read({str(path): hashlib.sha256(data).hexdigest()})
    return data


def of_source(folder: Path, source: Value) -> Props:
    """Return the inputs for a local file: `content` if it is text, otherwise its path and digest."""
    if has_unknown(source):
        return {"content": UNKNOWN}
    data = read_source(folder, reveal(source))
    if (text := as_text(data)) is not None:
        return {"content": Secret(text) if has_secret(source) else text}
    return {"source": source, "sha256": hashlib.sha256(data).hexdigest()}


def rendered(folder: Path, template: Value, variables: Value, target: HostTarget | None) -> Value:
    """Render a template. It sees the host's vars, `target`, and `variables`, which take precedence."""
    if has_unknown([template, variables]):
        return UNKNOWN
    try:
        import jinja2
    except ModuleNotFoundError as error:
        raise MissingExtraError("hosts", error.name) from None

    def load(name: str) -> tuple[str, str, Callable[[], bool]]:
        if (text := as_text(read_source(folder, name))) is None:
            raise StackdeckError(f"the template {name} is not text")
        return text, name, lambda: False

    is_unknown = False

    class Host(dict[str, Any]):
        def __getitem__(self, key: str) -> Any:
            nonlocal is_unknown
            is_unknown = is_unknown or self.get(key) is UNKNOWN
            return super().__getitem__(key)

    host = target or HostTarget("", options={"host": UNKNOWN})
    name = UNKNOWN if host.option("host") is UNKNOWN else host.name
    about = Host(name=name, host=host.option("host", "localhost"), vars=host.vars, facts=host.facts)
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(load),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    try:
        text = environment.get_template(reveal(template)).render(
            reveal(host.vars) | {"target": about} | reveal(variables)
        )
    except StackdeckError:
        raise
    except Exception as error:
        if is_unknown:
            return UNKNOWN
        raise StackdeckError(
            f"{_place(error, reveal(template))}: {getattr(error, 'message', None) or error}"
        ) from None
    if is_unknown:
        return UNKNOWN
    return Secret(text) if has_secret([variables, host.vars]) or call_context().holds_secret(text) else text


def _place(error: Exception, template: str) -> str:
    """Find the template and line of an error. Jinja adds a traceback frame for each template."""
    place, trace = template, error.__traceback__
    while trace:
        if "__jinja_exception__" in trace.tb_frame.f_globals:
            place = f"{trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}"
        trace = trace.tb_next
    return place
