"""Random programs, options, targets, provider failures and crashes, against the cloud in memory."""

import asyncio
import random
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings, strategies
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.deploy.random_story import Story
from tests.support import stories

STORIES = stories.count(50)
# Hypothesis mixes in the literals of the source that it has seen. None is in this range, so no edit elsewhere
# changes the stories.
SEEDS = strategies.integers(10**13 + 1, 2 * 10**13)
STEPS = [
    *[Story.update] * 5,
    *[Story.update_a_part] * 3,
    Story.replace,
    Story.destroy,
    Story.roll_back,
    Story.drift,
    Story.run_a_broken_program,
]


class InlineExecutor(ThreadPoolExecutor):
    """Without threads, a seed decides the order in which everything happens."""

    def submit(self, function, /, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Stories(RuleBasedStateMachine):
    def __init__(self, note=note):
        super().__init__()
        self._folder = tempfile.TemporaryDirectory()
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(InlineExecutor())
        self._story = Story(Path(self._folder.name), note)
        self._is_sound = True
        self._drawn = []

    def _run(self, coroutine):
        self._is_sound = False
        task = self._loop.create_task(coroutine)
        # With no threads and no timers, a loop that has nothing ready never will have.
        self._loop.call_soon(self._loop.stop)
        self._loop.run_forever()
        while not task.done():
            assert self._loop._ready, "deadlock"
            self._loop.call_soon(self._loop.stop)
            self._loop.run_forever()
        task.result()
        self._is_sound = True

    def _chance(self, drawn):
        """Hypothesis likes to draw a number again, which would make the same edit again."""
        self._drawn.append(drawn)
        return random.Random(str(self._drawn))

    @initialize(drawn=SEEDS)
    def begin(self, drawn):
        self._run(self._story.begin(self._chance(drawn)))

    @rule(drawn=SEEDS)
    def step(self, drawn):
        rng = self._chance(drawn)
        self._run(rng.choice(STEPS)(self._story, rng))

    def teardown(self):
        try:
            if self._is_sound:
                self._run(self._story.end())
        finally:
            self._loop.close()
            self._folder.cleanup()


@pytest.mark.timeout(STORIES * 12)
def test_whatever_happens_one_clean_update_makes_the_world_equal_the_program():
    chosen = settings(
        max_examples=STORIES,
        stateful_step_count=10,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        # A smaller seed is just another story, so shrinking would take minutes and show no more.
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(seed(stories.seed(50))(Stories), settings=chosen)
