"""A Job's verdict comes with its container's exit code and last lines, even once its pod has been deleted."""

import pytest

from tests.node.scenarios import EXIT_CODE, LAST_LINE, container, crashing, failure, job, template, updating
from tests.support.real_node.images import MISSING

both_nodes = pytest.mark.both_nodes


@both_nodes
async def test_a_job_that_succeeds_ends_its_step(shop, cluster):
    shop.write(job(template(container("echo done"))))

    await shop.up()

    assert cluster.get(shop.path("jobs", "task", "batch/v1"))["status"]["succeeded"] == 1


@both_nodes
@pytest.mark.parametrize(
    ("policy", "spec"),
    [
        pytest.param("Never", {}, id="kept"),
        pytest.param("OnFailure", {"backoffLimit": 2}, id="deleted-at-the-limit"),
        pytest.param("Never", {"backoffLimit": 1, "ttlSecondsAfterFinished": 0}, id="deleted-by-its-ttl"),
    ],
)
async def test_a_job_that_fails_gives_the_exit_code_and_last_lines(shop, node, policy, spec):
    shop.write(job(template(crashing(), restartPolicy=policy), **spec))

    cause, *log = (await failure(shop)).splitlines()

    assert cause.startswith(
        "the job failed: Job has reached the specified backoff limit: container main of pod task-"
    )
    assert cause.endswith(f"ended with exit code {EXIT_CODE[node]}")
    assert log[-1] == f"  {LAST_LINE[node]}"
    assert len(log) == {"real": 10, "simulated": 3}[node]


@both_nodes
async def test_a_jobs_failed_init_container_is_the_one_that_is_named(shop, node):
    shop.write(job(template(container("true"), initContainers=[crashing(name="migrate")])))

    said = await failure(shop)

    assert "container migrate of pod task-" in said
    assert said.endswith(f"\n  {LAST_LINE[node]}")


@both_nodes
async def test_a_job_that_passes_its_deadline_says_what_kept_its_pod_from_starting(shop, cluster):
    shop.write(job(template(container(image=MISSING))))

    async with updating(shop) as update:
        await update.says("ImagePull")
        cluster.patch(shop.path("jobs", "task", "batch/v1"), {"spec": {"activeDeadlineSeconds": 1}})
        said = await update.failure()

    assert said.startswith("the job failed: Job was active longer than specified deadline: ")
    assert MISSING in said
    assert "exit code" not in said


async def test_a_job_whose_command_is_missing_says_so(shop):
    shop.write(job(template(container(command=["no-such-command"]))))

    said = await failure(shop)

    assert "exit code 128, StartError" in said
    assert '"no-such-command": executable file not found' in said
