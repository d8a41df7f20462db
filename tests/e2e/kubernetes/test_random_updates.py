"""Random edits, changes by hand, interruptions and updates, against the real API server.

STACKDECK_STORIES and STACKDECK_SEED choose a longer run or another one. `pytest -s` prints what it covered.
"""

import asyncio
import random
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings, strategies
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from engine.api.project import OpenProject
from engine.model.plan import Kind
from tests.e2e.kubernetes.random_cluster import RandomCluster
from tests.providers.kubernetes.samples import definition
from tests.support import stories
from tests.support.projects import Shop, write_kubeconfig

STORIES = stories.count(4)
# Hypothesis mixes in the literals of the source that it has seen. None is in this range, so no edit elsewhere
# changes the stories.
SEEDS = strategies.integers(10**13 + 1, 2 * 10**13)


@pytest.mark.slow
@pytest.mark.timeout(STORIES * 200)
def test_an_update_does_only_what_its_plan_said(cluster, audit, backend, tmp_path, monkeypatch):
    seen = Counter()

    class Updates(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            seen["stories"] += 1
            folder = tmp_path / str(seen["stories"])
            shop = Shop(folder / "shop", cluster.namespace())
            (folder / "state").mkdir()
            monkeypatch.setenv("PULUMI_BACKEND_URL", (folder / "state").as_uri())
            monkeypatch.setenv(
                "KUBECONFIG", str(write_kubeconfig(cluster.kubeconfig, folder / "kubeconfig", shop.namespace))
            )
            OpenProject(shop.folder).create_stack("dev")
            self.runner, self.drawn = asyncio.Runner(), []
            self.stack = RandomCluster(shop, cluster, audit, [folder], definition()[0], note, seen)

        def chance(self, drawn):
            """Hypothesis likes to draw a number again, which would make the same edit again."""
            self.drawn.append(drawn)
            return random.Random(str(self.drawn))

        @initialize(drawn=SEEDS)
        def deploy(self, drawn):
            rng = self.chance(drawn)
            for kind in "Namespace", "CRD", "PersistentVolumeClaim", "Widget", None, None, None:
                self.stack.add(rng, kind)
            self.runner.run(self.stack.update(rng))

        @rule(drawn=SEEDS)
        def edit_and_update(self, drawn):
            rng = self.chance(drawn)
            for _ in range(rng.randint(0, 2)):
                self.stack.change_by_hand(rng)
            for _ in range(rng.randint(1, 3)):
                self.stack.edit(rng)
            self.runner.run(self.stack.update(rng, Kind.DESTROY if rng.random() < 0.07 else Kind.UPDATE))

        def teardown(self):
            with self.runner:
                self.runner.run(self.stack.close())

    chosen = settings(
        max_examples=STORIES,
        stateful_step_count=12,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        # A smaller seed is just another story, so shrinking would take long and show no more.
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(seed(stories.seed(1))(Updates), settings=chosen)

    print(*(f"{count:6} {what}" for what, count in sorted(seen.items())), sep="\n")
    assert all(seen[what] for what in ("step: replace", "step: delete", "drift reported"))
