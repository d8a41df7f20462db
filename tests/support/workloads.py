"""A program with one object for each action, and a way to run those actions."""

from engine.model.action import ActionRequest, OwnedObject, Verb
from tests.support.cluster import wait_for

PRELUDE = """
def meta(name):
    return {"name": name, "annotations": {"pulumi.com/skipAwait": "true"}}

def pods(app, annotations=None, **container):
    spec = {"containers": [{"name": "main", "image": "nginx", **container}]}
    template = {"metadata": {"labels": {"app": app}, "annotations": annotations}, "spec": spec}
    return {"selector": {"match_labels": {"app": app}}, "template": template}

def deployment(name, container={}, **spec):
    return k8s.apps.v1.Deployment(name, metadata=meta(name), spec=pods(name, **container) | spec)

def cron_job(name, **spec):
    pod = {"restart_policy": "Never", "containers": [{"name": "main", "image": "busybox"}]}
    job = {"metadata": {"labels": {"team": "a"}, "annotations": {"why": "b"}}, "spec": {"template": {"spec": pod}}}
    return k8s.batch.v1.CronJob(name, metadata=meta(name), spec={"schedule": "0 0 29 2 *", "job_template": job, **spec})
"""

_TYPES = {"Pod": "core/v1:Pod", "CronJob": "batch/v1:CronJob"}


async def deploy(shop, *lines):
    shop.write("\n".join([PRELUDE, *lines, ""]))
    await shop.up()


def request(shop, verb, name, kind="Deployment", *, pod=None, replicas=None):
    owned = pod and OwnedObject("Pod", pod["metadata"]["name"], pod["metadata"]["uid"])
    return ActionRequest(Verb(verb), shop.urn(_TYPES.get(kind, f"apps/v1:{kind}"), name), owned, replicas)


async def prepare(shop, *arguments, **options):
    return await shop.stack.prepare_action(request(shop, *arguments, **options))


async def act(shop, *arguments, **options):
    action = await prepare(shop, *arguments, **options)
    await shop.stack.run_action(action)
    return action


def workload(shop, cluster, name="web", kind="Deployment"):
    return cluster.get(shop.path(f"{kind.lower()}s", name, "apps/v1"))


def pod_of(shop, cluster, app, other_than=None):
    def running():
        pods = cluster.items(f"{shop.path('pods')}?labelSelector=app%3D{app}")
        return [
            each
            for each in pods
            if not other_than or each["metadata"]["uid"] != other_than["metadata"]["uid"]
        ]

    return wait_for(running, f"a pod of {app}")[0]


def restarts(live):
    return live["spec"]["template"]["metadata"].get("annotations", {})
