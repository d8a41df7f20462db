"""The slow steps of a first plan that can run while a front end imports the engine. This module is quick to import.

Each is a guess at what the command will need. A failure is ignored, because the command meets it again and reports it.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from engine.model.values import has_secret
from engine.programs.python.interpreter import interpreter_of
from engine.programs.python.parent_process import started_ahead
from engine.project.project import Project, load_project


@contextmanager
def interpreter_started(folder: Path, *, dry_run: bool = True) -> Iterator[None]:
    """Start the interpreter of the Python project in `folder`. It ends with the block, unless a stack has taken it."""
    with ExitStack() as cleanup:
        with suppress(Exception):
            project = load_project(folder)
            # Asking Poetry for its interpreter would keep the caller waiting.
            if project.runtime == "python" and project.runtime_options.get("toolchain") != "poetry":
                python = interpreter_of(project.root, project.runtime_options)
                cleanup.enter_context(started_ahead(python, project.name, dry_run=dry_run))
        yield


def start_deriving_key(folder: Path, stack: str | None, *, sandbox: bool) -> None:
    """Start to derive the key of the config's secrets, if it has any and a passphrase is at hand. It reads files."""
    from engine.project.config import load_settings
    from engine.secrets.passphrase import PASSPHRASE, derive_ahead, passphrases_from_environment

    with suppress(Exception):
        project = load_project(folder)
        if not (name := stack or os.environ.get("PULUMI_STACK") or _likely_stack(project)):
            return
        settings = load_settings(project, name.rpartition("/")[2])
        provider = settings.secrets_provider
        if provider and provider.type == PASSPHRASE and has_secret(settings.masked()):
            if _is_pipe(os.environ.get("PULUMI_CONFIG_PASSPHRASE_FILE")):
                return
            if passphrases := passphrases_from_environment():
                derive_ahead(passphrases[0], provider)
            elif sandbox:
                from engine.sandbox import sandbox_passphrase

                derive_ahead(sandbox_passphrase(), provider)


def _is_pipe(name: str | None) -> bool:
    """Whether a file may be readable only once, so that the command must be the one to read it."""
    return bool(name and (name.startswith("/dev/") or not Path(name).is_file()))


def _likely_stack(project: Project) -> str | None:
    """Guess the stack without asking the backend."""
    from engine.project.login import backend_url
    from engine.project.selection import selected_stack

    names = project.configured_stacks()
    return names[0] if len(names) == 1 else selected_stack(project, backend_url(project))
