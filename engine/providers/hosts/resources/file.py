"""A file on a host."""

import asyncio
import hashlib
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from engine.model.errors import StackdeckError
from engine.model.plan import BEFORE
from engine.model.record import Record
from engine.model.values import UNKNOWN, Props, Secret, Value, has_secret, has_unknown, reveal
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import PreviewResult
from engine.providers.hosts.resources import content
from engine.providers.hosts.resources.base import (
    COMMON_INPUTS,
    HostResource,
    is_reachable,
    succeeded,
    target_in,
)
from engine.providers.hosts.target import HostTarget
from engine.providers.hosts.transport.errors import HostUnreachableError
from engine.providers.hosts.transport.job import Job

# A link is not followed, since whoever made it could then choose what is overwritten.
REQUIRE_PLAIN = """
if [ -L "$1" ]; then echo "$1 is a symbolic link. Give the path that it points to." >&2; exit 1; fi
if [ -e "$1" ] && [ ! -f "$1" ]; then echo "$1 is not a file" >&2; exit 1; fi
"""
EXIT_IF_MISSING = """
if [ ! -e "$1" ] && [ ! -L "$1" ]; then
  folder=${1%/*}; while [ ! -e "$folder/" ] && [ -n "$folder" ]; do folder=${folder%/*}; done
  [ -x "$folder/" ] || { echo "$folder is not accessible to $(whoami)" >&2; exit 1; }
  exit 0
fi
"""
_READ = f"""{REQUIRE_PLAIN}{EXIT_IF_MISSING}
stat -c '%a %u %g %U %G' -- "$1" || exit
if [ "$2" ]; then sha256sum < "$1"; else head -c {content.MAX_TEXT + 1} < "$1"; fi
"""
_WRITE = f"""{REQUIRE_PLAIN}
set -e
path=$1 size=$2 mode=$3 owner=$4 group=$5
if [ -e "$path" ]; then
  echo existed
  mode=${{mode:-$(stat -c %a -- "$path")}}
  owner=${{owner:-$(stat -c %u -- "$path")}} group=${{group:-$(stat -c %g -- "$path")}}
fi
(umask 022; mkdir -p -- "${{path%/*}}/")
draft=$(mktemp "${{path%/*}}/.stackdeck.XXXXXX")
trap 'rm -f -- "$draft"' EXIT
trap 'exit 1' HUP INT TERM PIPE
cat > "$draft"
[ "$(wc -c < "$draft")" -eq "$size" ] || {{ echo "the upload was incomplete" >&2; exit 1; }}
[ -z "$owner$group" ] || chown -- "$owner${{group:+:}}$group" "$draft"
chmod -- "${{mode:-$6}}" "$draft"
sync "$draft" 2>/dev/null || :
mv -f -- "$draft" "$path"
"""
_KINDS = ("content", "source", "template")


def write_job(
    path: str, data: bytes, mode: str = "", owner: str = "", group: str = "", *, usual_mode: str = "644"
) -> Job:
    """Replace a file atomically. It keeps the mode, owner and group that are not given."""
    return Job(_WRITE, [path, str(len(data)), mode, owner, group, usual_mode], stdin=data)


class FileResource(HostResource):
    INPUTS: ClassVar[Mapping[str, Any]] = {
        **COMMON_INPUTS,
        **dict.fromkeys(("path", *_KINDS, "sha256", "mode", "owner", "group"), str),
        "variables": dict,
    }
    REQUIRED = ("target", "path")
    OUTPUTS = ("existed",)
    UPDATE_INPUTS = ("content", "sha256", "mode", "owner", "group")
    REPLACE_INPUTS = ("path",)
    IS_UNIQUE = True

    async def check(self, inputs: Props, target: HostTarget | None) -> Props:
        _validate_inputs(reveal(inputs))
        kept = {
            name: value for name, value in inputs.items() if name not in ("source", "template", "variables")
        }
        if isinstance(mode := reveal(inputs.get("mode")), str):
            kept["mode"] = mode.zfill(4)
        folder = self.site.folder
        if "template" in inputs:
            variables = inputs.get("variables", {})
            kept["content"] = await asyncio.to_thread(
                content.rendered, folder, inputs["template"], variables, target
            )
        elif "source" in inputs:
            kept |= await asyncio.to_thread(content.of_source, folder, inputs["source"])
            if inputs.get("sha256", kept.get("sha256")) != kept.get("sha256"):
                raise StackdeckError(f"{reveal(inputs['source'])} has changed since that version")
        if isinstance(text := reveal(kept.get("content")), str) and content.as_text(text.encode()) is None:
            raise StackdeckError(
                "its content is over 1 MiB, or not text", hint="Put it in a file, and give that as source."
            )
        return kept

    def label(self, record: Record) -> Value:
        return record.inputs["path"]

    async def preview(self, new: Record, old: Record | None) -> PreviewResult:
        if old:
            return PreviewResult({"existed": old.outputs.get("existed", True)})
        if not is_reachable(new) or has_unknown([new.inputs["path"], new.inputs.get("runAs")]):
            return PreviewResult(
                {"existed": UNKNOWN}, ("not compared with its host, which is not known yet",)
            )
        try:
            found = await self.read(new)
        except StackdeckError as error:
            # An earlier step may yet bring the host up, or make the user.
            if not isinstance(error, HostUnreachableError):
                call_context().warn(error.diagnostic.message, error.diagnostic.hint)
            return PreviewResult(
                {"existed": UNKNOWN}, (f"not compared with its host: {error.diagnostic.message}",)
            )
        if found is None:
            return PreviewResult({"existed": UNKNOWN})
        return PreviewResult(
            {"existed": UNKNOWN, BEFORE: found},
            ("it already exists, so deleting the resource will leave the file",),
        )

    async def write(self, new: Record, old: Record | None) -> Props:
        inputs = reveal(new.inputs)
        if "content" in inputs:
            data = inputs["content"].encode()
        else:
            data = await asyncio.to_thread(content.read_source, self.site.folder, inputs["source"])
            if hashlib.sha256(data).hexdigest() != inputs["sha256"]:
                raise StackdeckError(f"{inputs['source']} has changed during the update")
        usual_mode = "600" if has_secret(new.inputs.get("content")) else "644"
        given = (inputs.get(name, "") for name in ("mode", "owner", "group"))
        job = write_job(inputs["path"], data, *given, usual_mode=usual_mode)
        result = await self.run(new, job, f"writing {inputs['path']}", shown=False)
        return {"existed": old.outputs.get("existed", True) if old else "existed" in result.output}

    def has_cleanup(self, old: Record) -> bool:
        return old.outputs.get("existed") is False

    async def delete(self, old: Record) -> None:
        path = reveal(old.inputs["path"])
        await self.run(old, Job('rm -f -- "$1"', [path]), f"removing {path}")

    async def read(self, record: Record) -> Props | None:
        inputs, found = reveal(record.inputs), dict(record.inputs)
        digest_flag = "digest" if "sha256" in inputs else ""
        job = Job(_READ, [inputs["path"], digest_flag], run_as=inputs.get("runAs", ""))
        result = succeeded(
            await self.site.inspect(target_in(record), job), record, f"reading {inputs['path']}"
        )
        if not result.stdout:
            return None
        head, _, data = result.stdout.partition(b"\n")
        mode, uid, gid, owner, group = head.decode(errors="replace").split(maxsplit=4)
        live = {"mode": [mode.zfill(4)], "owner": [owner, uid], "group": [group, gid]}
        found |= {name: each[0] for name, each in live.items() if inputs.get(name, each[0]) not in each}
        if "sha256" in inputs:
            return found | {"sha256": data.decode().partition(" ")[0]}
        text = content.as_text(data)
        text = "(not text, or over 1 MiB)" if text is None else text
        is_secret = has_secret(record.inputs["content"]) or call_context().holds_secret(text)
        return (
            found if text == inputs["content"] else found | {"content": Secret(text) if is_secret else text}
        )


def _validate_inputs(inputs: Props) -> None:
    if sum(name in inputs for name in _KINDS) != 1:
        raise StackdeckError("it takes exactly one of content, source and template")
    for name, needed in ("variables", "template"), ("sha256", "source"):
        if name in inputs and needed not in inputs:
            raise StackdeckError(f"{name} can only be used with {needed}")
    path, mode = inputs["path"], inputs.get("mode", UNKNOWN)
    if path is not UNKNOWN and (not re.fullmatch(r"(/[^/\0]+)+", path) or {".", ".."} & {*path.split("/")}):
        raise StackdeckError(f"its path must be absolute and normalised, like /etc/motd, and not {path!r}")
    if mode is not UNKNOWN and not re.fullmatch(r"[0-7]{3,4}", mode):
        raise StackdeckError(f'its mode must be like "0644", and not {mode!r}')
