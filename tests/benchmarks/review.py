"""What the review adds to the time of a large plan."""

import asyncio
from collections.abc import Iterator

from engine.review.build import review_plan
from tests.benchmarks.results import at_most, row, timed
from tests.benchmarks.world import World
from tui.views.review import review_lines

COUNT = 10_000
PROGRAM = f"""
for n in range({COUNT}):
    text = f"server {{{{\\n  name map{{n}};\\n  timeout 30s;\\n}}}}\\n"
    data = {{"image": f"shop/map{{n}}:1.4", "size": "128Mi", "proxy.conf": text}}
    k8s.core.v1.ConfigMap(f"map{{n}}", metadata={{"name": f"map{{n}}"}}, data=data)
"""


def share_of_plan(world: World) -> Iterator[str]:
    world.fresh_cluster()
    shop = world.shop(PROGRAM)
    shop.run("up", "--yes", "--skip-preview")
    for old, new in (":1.4", ":1.5"), ("30s", "60s"), ('"128Mi"', '"64Mi" if n == 7 else "256Mi"'):
        shop.edit(old, new)

    async def plan():
        try:
            return await shop.preview()
        finally:
            await shop.close()

    planned, reviews = asyncio.run(plan()), []
    ours = timed(lambda: reviews.append(review_plan(planned)) or review_lines(reviews[0]))
    yield at_most(
        f"The review of {COUNT:,} ConfigMaps with three edits each", ours, "their plan", planned.seconds, 0.1
    )
    yield row("… changed resources; edits", f"{len(planned.changes):,}; {len(reviews[0].edits)}")
