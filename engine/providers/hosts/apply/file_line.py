"""The `file_line` type of Puppet's stdlib: one line in a file that exists."""

from engine.model.errors import StackdeckError
from engine.providers.hosts.apply.declaration import Declaration, normal_path
from engine.providers.hosts.apply.handler import Handler, ResourceError, split_lines
from engine.providers.hosts.puppet.patterns import Regexp
from engine.providers.hosts.resources.file import EXIT_IF_MISSING, REQUIRE_PLAIN, write_job
from engine.providers.hosts.transport.job import Job

_READ = f'{REQUIRE_PLAIN}{EXIT_IF_MISSING}echo; cat < "$1"'


class FileLine(Handler):
    @classmethod
    def validate(cls, wanted: Declaration) -> None:
        if "path" not in wanted:
            raise wanted.error("path is required")
        if "line" not in wanted and not _removes_matches(wanted):
            raise wanted.error("line is required")
        if wanted.flag("replace_all_matches_not_matching_line") and not (
            wanted.flag("multiple", default=True) and wanted.flag("replace", default=True)
        ):
            raise wanted.error("replace_all_matches_not_matching_line needs multiple and replace to be true")
        for name in "match", "after":
            try:
                Regexp.of(wanted.text(name))
            except StackdeckError as error:
                raise wanted.error(f"{name}: {error.diagnostic.message}") from None

    async def sync(self) -> None:
        path, ensure = normal_path(self.wanted.text("path")), self.wanted.text("ensure", "present")
        read = (await self.output(Job(_READ, [path]))).stdout
        # In a noop run, an earlier resource might have made the file.
        if not read and ensure == "present" and not self.noop:
            raise ResourceError(f"there is no file {path}")
        before = read[1:]
        after = edited(self.wanted, before.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if after != before:
            old, message = ("absent", "created") if ensure == "present" else ("present", "removed")
            await self.change("ensure", old, ensure, write_job(path, after), message=message)
            # The other lines are not this resource's to show.
            self.log_diff(path, before, after, context=0)


def edited(wanted: Declaration, text: str) -> str:
    """Return the text of the file as the declaration wants it."""
    lines, line = split_lines(text), wanted.text("line")
    equal = {at for at, each in enumerate(lines) if each.removesuffix("\n").removesuffix("\r") == line}
    matches = _matching(wanted, "match", lines)
    if wanted.text("ensure") == "absent":
        removed = _limited(wanted, "match", matches) if _removes_matches(wanted) else equal
        return "".join(each for at, each in enumerate(lines) if at not in removed)
    whole = line.removesuffix("\n") + "\n"
    is_there = bool(equal) or ("\n" in line and f"\n{whole}" in f"\n{text}\n")
    if is_there and not (wanted.flag("replace_all_matches_not_matching_line") and matches - equal):
        return text
    ended = [each.removesuffix("\n") + "\n" for each in lines]
    if matches:
        if not wanted.flag("replace", default=True):
            return text
        _limited(wanted, "match", matches)
        return "".join(whole if at in matches else each for at, each in enumerate(ended))
    if "match" in wanted and not wanted.flag("append_on_no_match", default=True):
        return text
    anchors = _matching(wanted, "after", lines)
    anchors = set(sorted(anchors)[:1]) if "match" in wanted else _limited(wanted, "after", anchors)
    return "".join(each + whole * (at in anchors) for at, each in enumerate(ended)) + (
        "" if anchors else whole
    )


def _removes_matches(wanted: Declaration) -> bool:
    return wanted.text("ensure") == "absent" and "match" in wanted and wanted.flag("match_for_absence")


def _matching(wanted: Declaration, attribute: str, lines: list[str]) -> set[int]:
    if attribute not in wanted:
        return set()
    pattern = Regexp.of(wanted.text(attribute))
    return {at for at, each in enumerate(lines) if pattern.search(each)}


def _limited(wanted: Declaration, attribute: str, found: set[int]) -> set[int]:
    if len(found) > 1 and not wanted.flag(
        "multiple", default=wanted.flag("replace_all_matches_not_matching_line")
    ):
        raise ResourceError(
            f"{len(found)} lines of {wanted.text('path')} match '{wanted.text(attribute)}', and multiple is not true"
        )
    return found
