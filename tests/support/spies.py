"""Counts the runs of a real program, through a script that stands in front of it."""

import shlex
from pathlib import Path


class Spy:
    def __init__(self, program: Path | str, folder: Path, before: str = "") -> None:
        """Puts a script of the program's name in `folder`. `before` is shell code that it runs first."""
        folder.mkdir(parents=True, exist_ok=True)
        script = folder / Path(program).name
        self._log = folder / f"{script.name}.log"
        self._log.write_text("")
        log, real = shlex.quote(str(self._log)), shlex.quote(str(program))
        script.write_text(f'#!/bin/sh\necho "$1" >> {log}\n{before}\nexec {real} "$@"\n')
        script.chmod(0o755)

    def runs(self) -> list[str]:
        """The first argument of each run since the last look."""
        found = self._log.read_text().splitlines()
        self._log.write_text("")
        return found
