"""A Git repository, reached through the `git` program. Every call blocks."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.support.attached import run_attached
from engine.support.toolchains import require_tool

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


@dataclass(frozen=True, slots=True)
class Repository:
    url: str
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)

    def clone(self, folder: Path, branch: str = "") -> None:
        """Clone the repository, shallowly if the server allows it. `branch` may also be a tag."""
        arguments = *([f"--branch={branch}"] if branch else []), "--", self.url, str(folder)
        try:
            self.git("clone", "--depth=1", *arguments)
        except StackdeckError as error:
            if "shallow" not in str(error):
                raise
            self.git("clone", *arguments)

    def git(self, *arguments: str) -> str:
        done = run_attached(
            [require_tool("git"), *arguments],
            {**os.environ, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **self.environment},
        )
        if done.status:
            # When ssh is refused, its message is more useful than the one from git that follows.
            messages = re.findall(
                r"^(?:(?:fatal|error): |(?=Host key verification|\S+: Permission denied))(.*?)\r?$",
                done.errors,
                re.MULTILINE,
            )
            raise StackdeckError(
                without_credentials(
                    f"can't fetch {self.url}: {messages[0] if messages else done.errors.strip()}"
                ),
                hint="Check the address and the branch, and that `git clone` works for it. Nothing was written.",
            )
        return done.output
