import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from engine.model.errors import LockedError, StackdeckError, StoreError
from engine.state import lock as locks
from engine.state.backend import StoreStack
from engine.state.transaction import locked
from tests.state.samples import Faulty, everything
from tests.support.cluster import wait_for

FOLDER = ".pulumi/locks/organization/shop/dev"
OURS = f"{FOLDER}/stackdeck.json"
HOLDER = """
import sys
from engine.model.errors import LockLostError
from engine.state.backend import StoreBackend

state = StoreBackend.open(sys.argv[1]).stack("shop", "dev")
lock = state.lock()
lock.acquire()
print("held", flush=True)
sys.stdin.readline()
try:
    state.under(lock).save_pins({})
except LockLostError:
    print("lost")
lock.release()
"""


@pytest.fixture
def holder(state):
    """Another process that holds the lock, and writes once when it is given a line."""
    arguments = [sys.executable, "-P", "-c", HOLDER, state.store.url]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "held\n"
            yield process
        finally:
            process.kill()


@pytest.fixture
def take():
    """Acquires a lock until the test ends."""
    with ExitStack() as stack:

        def acquire(state, **options):
            lock = state.lock()
            stack.callback(lock.release)
            lock.acquire(**options)
            return lock

        yield acquire


def foreign_lock(age: timedelta, **ours) -> bytes:
    fields = {
        "pid": 7,
        "username": "bob",
        "hostname": "ci",
        "timestamp": (datetime.now(UTC) - age).isoformat(),
    }
    mark = {"stackdeck": {"format": 1, "token": "t", "machine": "another", "born": 1} | ours} if ours else {}
    return json.dumps(fields | mark).encode()


def test_a_lock_has_pulumis_fields_and_leaves_nothing_behind(state, take):
    before = everything(state.store)
    lock = take(state)
    fields = json.loads(state.store.get(OURS).data)
    assert (fields["pid"], fields["username"]) == (os.getpid(), locks.user_name())
    assert fields.keys() > {"hostname", "timestamp"}
    assert lock.holders() == []
    lock.release()
    assert everything(state.store) == before


def test_the_holder_and_its_heartbeat_are_shown(state, take, monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.05)
    take(state)
    wait_for(lambda: (each := state.lock().holders()[0]).heartbeat > each.since, "a heartbeat")
    with pytest.raises(
        LockedError, match=rf"stackdeck, pid {os.getpid()}\) since .*last heartbeat \d+ s ago"
    ):
        take(state, take_over=True)


@pytest.mark.parametrize("abandoned", [False, True], ids=["free", "abandoned"])
def test_of_eight_rivals_exactly_one_gets_the_lock(state, take, monkeypatch, abandoned):
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.05)
    if abandoned:
        state.store.put(OURS, foreign_lock(timedelta(hours=1), token="t"))
    start = threading.Barrier(8)

    def wins(_):
        start.wait()
        try:
            return take(state, take_over=abandoned)
        except LockedError:
            return None

    with ThreadPoolExecutor(8) as pool:
        [winner] = filter(None, pool.map(wins, range(8)))
    winner.verify()


def test_only_a_dead_holder_is_taken_over_and_only_on_request(state, holder, take, monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT_TIMEOUT_SECONDS", 0)
    holder.send_signal(signal.SIGSTOP)
    with pytest.raises(LockedError, match=f"pid {holder.pid}"):
        take(state, take_over=True)
    holder.kill()
    # Not reaped, so it is a zombie.
    wait_for(lambda: state.lock().holders()[0].dead, "the holder to die")
    with pytest.raises(LockedError) as refusal:
        take(state)
    assert "stackdeck recover" in refusal.value.diagnostic.hint
    take(state, take_over=True).verify()


def test_a_paused_holder_that_lost_its_lock_writes_nothing_when_it_resumes(state, holder, take):
    holder.send_signal(signal.SIGSTOP)
    state.lock().break_all()
    successor = take(state)
    holder.send_signal(signal.SIGCONT)
    assert holder.communicate("go\n")[0] == "lost\n"
    assert state.store.get(".stackdeck/stacks/shop/dev/targets.json") is None
    successor.verify()


def test_a_later_process_with_the_holders_pid_is_not_the_holder(local, take):
    take(local)
    fields = json.loads(local.store.get(OURS).data)
    fields |= {"pid": os.getppid(), "stackdeck": fields["stackdeck"] | {"born": -100}}
    local.store.put(OURS, json.dumps(fields).encode())
    assert local.lock().holders()[0].dead


def test_a_holder_on_another_machine_is_dead_only_after_a_silence(state, take, monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.05)
    state.store.put(OURS, foreign_lock(timedelta(seconds=-300), token="t"))
    with pytest.raises(LockedError, match="bob@ci"):
        take(state, take_over=True)
    state.store.put(OURS, foreign_lock(timedelta(seconds=90), token="t"))
    take(state, take_over=True).verify()


def test_a_holder_whose_clock_is_behind_is_seen_to_beat(local, take, monkeypatch):
    local.store.put(OURS, foreign_lock(timedelta(hours=2), token="t"))

    def beat(seconds):
        late = {"token": "t", "time": (datetime.now(UTC) - timedelta(hours=1)).isoformat()}
        local.store.put(".stackdeck/stacks/shop/dev/heartbeat.json", json.dumps(late).encode())

    monkeypatch.setattr(locks.time, "sleep", beat)
    with pytest.raises(LockedError, match="bob@ci"):
        take(local, take_over=True)


def test_a_lock_of_pulumis_is_never_taken_over_however_old(state, take):
    state.store.put(f"{FOLDER}/0c9f.json", foreign_lock(timedelta(days=400)))
    with pytest.raises(LockedError, match=r"bob@ci \(pulumi, pid 7\)"):
        take(state, take_over=True)
    assert list(state.store.listing(FOLDER)) == [f"{FOLDER}/0c9f.json"]
    state.lock().break_all()
    take(state).verify()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[1]",
        b'{"timestamp": 5, "stackdeck": 1}',
        b'{"stackdeck": {}}',
        foreign_lock(timedelta(9), format=2),
    ],
    ids=["empty", "list", "types", "fields", "newer"],
)
def test_a_lock_that_cannot_be_understood_is_still_a_lock(local, take, content):
    local.store.put(OURS, content)
    with pytest.raises(LockedError, match="locked by"):
        take(local, take_over=True)


def test_stacks_with_similar_names_lock_apart(state, take):
    take(StoreStack(state.store, type(state.layout)("shop", "dev2")))
    take(state).verify()


async def test_the_lock_is_released_when_the_work_fails(state):
    with pytest.raises(ZeroDivisionError):
        async with locked(state):
            raise ZeroDivisionError
    assert state.lock().holders() == []


async def test_after_an_outage_the_first_error_stands_and_this_process_can_recover(local):
    store = Faulty(local.store, 1)
    with pytest.raises(StackdeckError, match="the first error"):
        async with locked(StoreStack(store, local.layout)):
            raise StoreError("the first error")
    assert local.lock().holders()[0].dead
    async with locked(local, take_over=True) as lock:
        lock.verify()
