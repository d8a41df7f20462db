"""Has the real OpenTofu write a state."""

import os
import subprocess
from pathlib import Path

from tests.support.terraform import nowhere_else, program_of, tofu


class Tofu:
    """A configuration in `folder`. Its providers and its home are in `scratch`."""

    def __init__(self, folder: Path, scratch: Path, providers, environment: dict | None = None) -> None:
        self.folder = folder
        self.state = folder / "terraform.tfstate"
        self._mirror = scratch / "mirror"
        for name in providers:
            program = program_of(name)
            link = self._mirror.joinpath("registry.opentofu.org", *program.parts[-5:])
            link.parent.mkdir(parents=True)
            link.symlink_to(program)
        (scratch / "tofurc").touch()
        own = {"HOME": str(scratch), "TF_CLI_CONFIG_FILE": str(scratch / "tofurc"), "CHECKPOINT_DISABLE": "1"}
        self._environment = {"PATH": os.environ["PATH"], **own, **nowhere_else(), **(environment or {})}

    def apply(self, files: dict[str, str], *arguments: str, status: int = 0) -> None:
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.run("init", f"-plugin-dir={self._mirror}")
        self.run("apply", "-auto-approve", *arguments, status=status)

    def run(self, *arguments: str, status: int = 0) -> str:
        done = subprocess.run(
            [tofu(), *arguments],
            cwd=self.folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout
