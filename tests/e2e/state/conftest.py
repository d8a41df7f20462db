import os
import signal
import subprocess
from contextlib import suppress

import pytest

from engine.api.project import OpenProject
from tests.support.projects import STACKDECK


@pytest.fixture
def any_shop(shop, store_url, monkeypatch):
    """`shop`, once with its state in a folder and once in a bucket."""
    monkeypatch.setenv("PULUMI_BACKEND_URL", store_url)
    OpenProject(shop.folder).create_stack("dev")
    return shop


@pytest.fixture
def start():
    """Starts a command without waiting for it. Whatever is left of it ends with the test."""
    started = []

    def begin(shop, *arguments):
        process = subprocess.Popen(
            [*STACKDECK, *arguments],
            cwd=shop.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield begin
    for process in started:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()
