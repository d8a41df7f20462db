"""Real Git repositories in temporary folders."""

import subprocess
from pathlib import Path

_SETTINGS = ("user.name=Ana", "user.email=ana@example.test", "protocol.file.allow=always")


class Repo:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def init(cls, folder: Path) -> "Repo":
        folder.mkdir(parents=True, exist_ok=True)
        repo = cls(folder)
        repo.git("init", "--initial-branch=main")
        return repo

    def git(self, *arguments: str) -> str:
        command = ["git", *(part for each in _SETTINGS for part in ("-c", each)), *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def commit(self, subject: str, files: dict[str, str] | None = None) -> str:
        """Commit `files` and every other change, and return the commit's id."""
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def clone(self, folder: Path, *options: str) -> "Repo":
        self.git("clone", *options, self.folder.as_uri(), str(folder))
        return Repo(folder)

    def files(self) -> dict[Path, bytes]:
        """The content of the working tree and of `.git`."""
        return {each: each.read_bytes() for each in self.folder.rglob("*") if each.is_file()}
