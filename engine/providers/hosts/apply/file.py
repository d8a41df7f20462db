"""The `file` type: a file, a folder or a symbolic link. A link at its path is never followed."""

import hashlib
from dataclasses import dataclass

from engine.providers.hosts.apply.declaration import Declaration
from engine.providers.hosts.apply.handler import REDACTED, Handler, ResourceError, program
from engine.providers.hosts.apply.sources import MODULES
from engine.providers.hosts.bolt.files import UploadEntry
from engine.providers.hosts.resources.content import MAX_TEXT
from engine.providers.hosts.resources.file import EXIT_IF_MISSING, write_job
from engine.providers.hosts.transport.job import Job

_INSPECT = f"""{EXIT_IF_MISSING}
if [ -L "$1" ]; then kind=link; elif [ -d "$1" ]; then kind=directory
elif [ -f "$1" ]; then kind=file; else kind=special; fi
stat -c "$kind:%a:%u:%U:%g:%G:%s" -- "$1" || exit
case $kind in link) readlink -- "$1";; file) [ -z "$2" ] || sha256sum < "$1";; esac
"""
_REQUIRE_PARENT = '[ -d "${1%/*}/" ] || { echo "the folder ${1%/*} does not exist" >&2; exit 1; }'
_MAKE_FOLDER = """
set -e
umask 022; mkdir -m "${2:-755}" -- "$1"
[ -z "$2" ] || chmod -- "0$2" "$1"
[ -z "$3$4" ] || chown -h -- "$3${4:+:}$4" "$1"
"""
_MAKE_LINK = """
set -e
ln -sfn -- "$2" "$1"
[ -z "$3$4" ] || chown -h -- "$3${4:+:}$4" "$1"
"""
_READ_SOURCE = """
[ ! -e "$1" ] || [ -f "$1" ] || { echo "the source $1 is not a file" >&2; exit 1; }
[ ! -e "$1" ] || { echo; cat < "$1"; }
"""


@dataclass(frozen=True, slots=True)
class _Found:
    kind: str = "absent"
    mode: str = ""
    owner: tuple[str, ...] = ()
    """The number and the name, as is `group`."""
    group: tuple[str, ...] = ()
    size: int = 0
    detail: str = ""
    """A link's target, or a file's digest."""


class File(Handler):
    @classmethod
    def validate(cls, wanted: Declaration) -> None:
        ensure = _ensure(wanted)
        given = [name for name in ("content", "source", "target") if name in wanted]
        if len(given) > 1:
            raise wanted.error("it takes only one of content, source and target")
        if ensure == "link" and not _link_target(wanted):
            raise wanted.error("a link needs a target")
        suited = {
            "content": ("file", "present"),
            "source": ("file", "present", "directory"),
            "target": ("link",),
        }
        if given and ensure not in ("", "absent", *suited[given[0]]):
            raise wanted.error(f"{given[0]} can't be used with ensure => {ensure}")
        if "source" in wanted and not wanted.items("source"):
            raise wanted.error("source is an empty array")
        if wanted.name == "/" and ensure not in ("", "directory"):
            raise wanted.error("/ can only be a directory")
        sets_attributes = any(name in wanted for name in ("mode", "owner", "group"))
        if wanted.flag("recurse") and ensure in ("", "directory") and sets_attributes and not given:
            raise wanted.error(
                "recurse without a source is not supported", "Use an exec with chown -R or chmod -R."
            )

    async def sync(self) -> None:
        wanted, ensure = self.wanted, _ensure(self.wanted)
        if "source" not in wanted or ensure == "absent":
            data = wanted.text("content").encode() if "content" in wanted else None
            await self._sync_path(wanted.name, ensure, data)
            return
        top, *below = await self._source()
        if ensure == ("file" if top.content is None else "directory"):
            raise ResourceError(f"its source is not a {ensure}")
        await self._sync_path(
            wanted.name, "directory" if top.content is None else ensure or "file", top.content
        )
        for entry in below:
            kind = "directory" if entry.content is None else "file"
            await self._sync_path(wanted.name.rstrip("/") + entry.name, kind, entry.content)

    async def _source(self) -> list[UploadEntry]:
        for address in self.wanted.items("source"):
            if address in self.run.sources:
                return self.run.sources[address][: None if self.wanted.flag("recurse") else 1]
            if not address.startswith(MODULES):
                result = await self.output(Job(_READ_SOURCE, [address.removeprefix("file://")]))
                if result.stdout:
                    return [UploadEntry("", 0, result.stdout[1:])]
        raise ResourceError(f"there is no source {' or '.join(self.wanted.items('source'))}")

    async def _sync_path(self, path: str, ensure: str, data: bytes | None) -> None:
        may_replace = self.wanted.flag("replace", default=True)
        found = await self._inspect(path, with_digest=data is not None and may_replace)
        if found.kind == "absent":
            if ensure not in ("", "absent"):
                await self._create(path, "file" if ensure == "present" else ensure, data, found)
            return
        if may_replace and ensure not in ("", "present", found.kind):
            await self._replace(path, ensure, data, found)
            return
        if may_replace and found.kind == "file" and data is not None:
            await self._sync_content(path, data, found)
        if may_replace and ensure == "link" and (target := _link_target(self.wanted)) != found.detail:
            job = Job(_MAKE_LINK, [path, target, self.wanted.text("owner"), self.wanted.text("group")])
            await self.change("target", found.detail, target, job)
        await self._sync_attributes(path, found)

    async def _inspect(self, path: str, *, with_digest: bool) -> _Found:
        result = await self.output(Job(_INSPECT, [path, "digest" if with_digest else ""]))
        if not result.stdout:
            return _Found()
        head, _, detail = result.output.removesuffix("\n").partition("\n")
        if len(fields := head.split(":")) != 7:
            raise ResourceError(f"stat printed {head!r}")
        kind, mode, uid, owner, gid, group, size = fields
        detail = detail if kind == "link" else detail.partition(" ")[0]
        return _Found(kind, mode.zfill(4), (uid, owner), (gid, group), int(size), detail)

    async def _replace(self, path: str, kind: str, data: bytes | None, found: _Found) -> None:
        is_folder = found.kind == "directory"
        if is_folder and not self.wanted.flag("force"):
            if kind != "absent":
                raise ResourceError(f"{path} is a directory, which only force => true replaces")
            self.log("warning", "not removed: it is a directory, which only force => true removes")
            return
        removal = program("rm", "-rf" if is_folder else "-f", "--", path)
        if kind == "absent":
            await self.change("ensure", found.kind, kind, removal, message="removed")
        else:
            await self._create(path, kind, data, found, removal)

    async def _create(self, path: str, kind: str, data: bytes | None, found: _Found, *first: Job) -> None:
        owners = self.wanted.text("owner"), self.wanted.text("group")
        if kind == "file":
            usual_mode = "600" if self.wanted.is_secret("content") else "644"
            job = write_job(path, data or b"", self._mode(kind), *owners, usual_mode=usual_mode)
        elif kind == "directory":
            job = Job(_MAKE_FOLDER, [path, self._mode(kind), *owners])
        else:
            job = Job(_MAKE_LINK, [path, _link_target(self.wanted), *owners])
        jobs = first or (Job(_REQUIRE_PARENT, [path]),)
        await self.change(
            "ensure",
            found.kind,
            kind,
            *jobs,
            job,
            message="" if first else "created",
            label=self._label(path),
        )
        if data and self.wanted.name not in self.run.private_paths:
            self.log_diff(path, b"", data)

    async def _sync_content(self, path: str, data: bytes, found: _Found) -> None:
        if (digest := hashlib.sha256(data).hexdigest()) == found.detail:
            return
        is_private = self.wanted.name in self.run.private_paths
        is_shown = not is_private and found.size <= MAX_TEXT
        before = (await self.output(Job('cat < "$1"', [path]))).stdout if is_shown else None
        # A digest could reveal a short secret.
        old, new = (REDACTED if is_private else f"{{sha256}}{each[:12]}" for each in (found.detail, digest))
        job = write_job(path, data, self._mode("file"), self.wanted.text("owner"), self.wanted.text("group"))
        await self.change("content", old, new, job, label=self._label(path))
        self.log_diff(path, before, data)

    async def _sync_attributes(self, path: str, found: _Found) -> None:
        mode, label = self._mode(found.kind), self._label(path)
        # With a fifth digit, chmod also clears a folder's setgid bit.
        chmod = [program("chmod", "--", f"0{mode}", path)] if mode else []
        for name, command, now in ("owner", "chown", found.owner), ("group", "chgrp", found.group):
            if (new := self.wanted.text(name)) and new not in now:
                # A new owner clears the setuid bit.
                again = chmod if mode > "0777" else []
                await self.change(
                    name, now[1], new, program(command, "-h", "--", new, path), *again, label=label
                )
        if mode and mode != found.mode:
            await self.change("mode", found.mode, mode, *chmod, label=label)

    def _mode(self, kind: str) -> str:
        """Return the mode to set, if any. As in Puppet, whoever may read a folder may also enter it."""
        if "mode" not in self.wanted or kind == "link":
            return ""
        bits = int(self.wanted.text("mode"), 8)
        return f"{bits | (bits & 0o444) >> 2 if kind == 'directory' else bits:04o}"

    def _label(self, path: str) -> str:
        return path.removeprefix(self.wanted.name).lstrip("/")


def _ensure(wanted: Declaration) -> str:
    """Return the kind of thing that is asked for. It is empty if the source or the host decides."""
    ensure = wanted.text("ensure", "file" if "content" in wanted else "")
    return "link" if ensure.startswith("/") or ("target" in wanted and ensure in ("", "present")) else ensure


def _link_target(wanted: Declaration) -> str:
    return ensure if (ensure := wanted.text("ensure")).startswith("/") else wanted.text("target")
