"""What the actions do to real containers."""

import subprocess

from tests.support.cluster import wait_for
from tests.support.real_node.images import BUSYBOX
from tests.support.workloads import act

PROGRAM = f"""
settings = k8s.core.v1.ConfigMap("settings", metadata={{"name": "settings"}}, data={{"COLOUR": "red"}})

def pod(script, **more):
    container = {{"name": "main", "image": "{BUSYBOX}", "command": ["sh", "-c", script]}}
    container["env_from"] = [{{"config_map_ref": {{"name": settings.metadata.name}}}}]
    return {{"containers": [container], "termination_grace_period_seconds": 0, **more}}

labels = {{"app": "web"}}
template = {{"metadata": {{"labels": labels}}, "spec": pod("echo $COLOUR; exec httpd -f -p 8080")}}
k8s.apps.v1.Deployment("web", spec={{"selector": {{"match_labels": labels}}, "template": template}})
job = {{"spec": {{"template": {{"spec": pod("echo $COLOUR", restart_policy="Never")}}}}}}
k8s.batch.v1.CronJob("report", spec={{"schedule": "0 0 29 2 *", "job_template": job}})
"""


async def test_a_restart_a_deleted_pod_and_a_job_that_is_run_now(shop, cluster, tools_folder):
    def log_of(name):
        return subprocess.run(
            [tools_folder / "kubectl", "logs", name], capture_output=True, text=True, check=False
        ).stdout

    def only_pod(saying, other_than=None):
        def find():
            pods = cluster.items(f"{shop.path('pods')}?labelSelector=app%3Dweb")
            names = [each["metadata"]["name"] for each in pods]
            is_new = len(pods) == 1 and not (other_than and other_than["metadata"]["name"] in names)
            return is_new and log_of(names[0]) == f"{saying}\n" and pods[0]

        return wait_for(find, f"one pod that says {saying}", timeout=60)

    shop.write(PROGRAM)
    await shop.up()
    shop.edit('"red"', '"blue"')
    await shop.up()
    stale = only_pod("red")

    await act(shop, "restart", "web")
    restarted = only_pod("blue", other_than=stale)

    await act(shop, "delete-pod", "web", pod=restarted)
    only_pod("blue", other_than=restarted)

    job = (await act(shop, "run-now", "report", "CronJob")).job
    wait_for(
        lambda: cluster.get(shop.path("jobs", job, "batch/v1"))["status"].get("succeeded"), job, timeout=60
    )
    assert log_of(f"job/{job}") == "blue\n"
    plan = await shop.preview()
    assert (plan.has_work, plan.drift) == (False, ())
