import pytest

from engine.model.plan import Kind
from engine.state.history import StoreHistory
from tests.support.cloud_bench import messages
from tests.support.cloud_program import thing

WARNING = 'this plan would undo update 3, the rollback to 1, in Thing "web"'


@pytest.fixture
async def rolled_back(bench):
    await bench.up(thing("web", image="good"))
    await bench.up(thing("web", image="bad"))
    await bench.up(kind=Kind.ROLLBACK, version=1)
    return bench


async def test_the_warning_lasts_until_another_change_succeeds(rolled_back, cloud):
    assert WARNING in messages(await rolled_back.preview())
    await rolled_back.up(kind=Kind.REFRESH)
    cloud.fail("update web")
    await rolled_back.apply()
    assert WARNING in messages(await rolled_back.preview())

    await rolled_back.up(thing("web", image="fixed"))
    rolled_back.declare(thing("web", image="bad"))

    assert messages(await rolled_back.preview()) == ""


async def test_a_change_of_something_else_has_no_warning(rolled_back):
    rolled_back.declare(thing("web", image="good", size=2), thing("db"))

    assert messages(await rolled_back.preview()) == ""


async def test_a_third_value_is_not_called_undoing(rolled_back):
    rolled_back.declare(thing("web", image="fixed"))

    assert "changes what update 3, the rollback to 1, restored" in messages(await rolled_back.preview())


async def test_creates_and_deletes_undo_a_rollback_too(bench):
    await bench.up(thing("a", size=1))
    await bench.up(thing("b", size=2))
    await bench.up(kind=Kind.ROLLBACK, version=1)

    assert 'the rollback to 1, in Thing "a" and 1 more' in messages(await bench.preview())


async def test_the_history_is_read_once_for_a_state(rolled_back, monkeypatch):
    reads, read = [], StoreHistory.newest_first
    monkeypatch.setattr(StoreHistory, "newest_first", lambda history: reads.append(1) or read(history))

    for _ in range(3):
        assert WARNING in messages(await rolled_back.preview())

    assert len(reads) == 1
