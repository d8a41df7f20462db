"""Questions about processes, any of which may end while it is being asked about."""

from contextlib import suppress

import psutil


def is_alive(process: psutil.Process | int) -> bool:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(process) if isinstance(process, int) else process
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def command_of(process: psutil.Process) -> str:
    with suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline())
    return ""


def children_running(words: str) -> list[psutil.Process]:
    """This process's children that have these words in their command."""
    return [each for each in psutil.Process().children() if words in command_of(each)]


def kill(processes: list[psutil.Process]) -> None:
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            each.kill()
