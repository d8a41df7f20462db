"""The pulumi CLI takes turns with Stackdeck on the stores that `tests/e2e/state/test_peer.py` doesn't cover."""

import pytest

from engine.api.project import OpenProject
from tests.e2e.state.helpers import state_of
from tests.e2e.state.test_peer import OUTPUTS, project, pulumi
from tests.support.peer import PEER, is_recent

__all__ = ["project", "pulumi"]

pytestmark = PEER


@pytest.fixture(params=["seaweedfs", "gs", "azblob", "postgres"])
def store_url(request):
    if request.param == "postgres" and not is_recent():
        pytest.skip("pulumi 3.125 has no postgres://")
    url = request.getfixturevalue(f"{request.param}_url")
    return url if request.param == "seaweedfs" else f"{url}{'&' if '?' in url else '?'}prefix=org/"


async def test_each_reads_what_the_other_wrote_and_pulumi_honours_our_lock(project, pulumi):
    OpenProject(project.folder).create_stack("dev")
    project.stack.set_config("password", "hunter2", secret=True)
    try:
        await project.up()
        assert pulumi.json("stack", "output", "-s", "dev", "--show-secrets") == OUTPUTS

        theirs = "up", "-s", "dev", "--yes", "--skip-preview", "--expect-no-changes", "-m", "theirs"
        lock = state_of().lock()
        lock.acquire()
        try:
            assert "currently locked" in pulumi.run(*theirs, fails=True)
        finally:
            lock.release()
        pulumi.run(*theirs)

        assert [update.message for update in project.stack.history()] == ["theirs", ""]
        assert not (await project.preview()).has_changes
    finally:
        await project.close()
