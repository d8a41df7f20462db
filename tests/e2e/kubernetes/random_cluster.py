"""A stack on the real API server that is edited, changed by hand and updated at random, with every update checked.

The checks use the server's audit log and its objects, and none of the engine's own logic.
"""

import asyncio
import base64
import copy
import json
import uuid
from collections import Counter
from contextlib import suppress

from engine.api.stack import Controls
from engine.model.errors import StalePlanError
from engine.model.events import StepStarted
from engine.model.plan import Kind, Op, Request
from engine.planning.data_loss import DataLossError
from tests.e2e.kubernetes.helpers import is_write
from tests.support.cluster import ClusterError, wait_for
from tui.cli.plan_json import plan_json

SECRET = "planted-5c1d9e0b7a"

PROGRAM = """
import json
spec = json.load(open("spec.json"))
password = pulumi.Config().require("password")
made = {}
for name, each in sorted(spec["resources"].items(), key=lambda pair: pair[1]["kind"] not in ("Namespace", "CRD")):
    kind, value, fixed = each["kind"], each["value"], each["fixed"]
    needs = [made[other] for other in ("Namespace", "CRD") if other in made and each["linked"]]
    opts = pulumi.ResourceOptions(protect=each["protect"], retain_on_delete=each["retain"], depends_on=needs)
    annotations = {"pulumi.com/skipAwait": "true"} if kind == "PersistentVolumeClaim" else {}
    metadata = {"name": each["object"], "namespace": each["namespace"], "labels": {"value": value}}
    given = {"metadata": metadata | {"annotations": annotations}, "opts": opts}
    if kind == "Namespace":
        made[kind] = k8s.core.v1.Namespace(name, metadata={"name": spec["own"], "labels": {"value": value}}, opts=opts)
    elif kind == "CRD":
        crd = spec["crd"] | {"metadata": spec["crd"]["metadata"] | {"labels": {"value": value}}}
        made[kind] = k8s.apiextensions.v1.CustomResourceDefinition(name, **crd, opts=opts)
    elif kind == "Widget":
        k8s.apiextensions.CustomResource(name, spec["version"], "Widget", spec={"size": fixed}, **given)
    elif kind == "ConfigMap":
        k8s.core.v1.ConfigMap(name, immutable=True, data={"fixed": fixed, "url": f"db://app:{password}@db"}, **given)
    elif kind == "Secret":
        k8s.core.v1.Secret(name, type=f"example.com/{fixed}", string_data={"password": password}, **given)
    elif kind == "Service":
        address = "None" if fixed == "a" else None
        k8s.core.v1.Service(name, spec={"ports": [{"port": 80}], "cluster_ip": address}, **given)
    elif kind == "PersistentVolumeClaim":
        disk = {"access_modes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        k8s.core.v1.PersistentVolumeClaim(name, spec=disk | {"storage_class_name": fixed}, **given)
    else:
        pod = {"containers": [{"name": "main", "image": "web", "env": [{"name": "PASSWORD", "value": password}]}]}
        template = {"metadata": {"labels": {"app": fixed}}, "spec": pod}
        selector = {"match_labels": {"app": fixed}}
        k8s.apps.v1.Deployment(name, spec={"replicas": 0, "selector": selector, "template": template}, **given)
"""

_PLURALS = {
    "ConfigMap": "configmaps",
    "Secret": "secrets",
    "Service": "services",
    "PersistentVolumeClaim": "persistentvolumeclaims",
    "Deployment": "deployments",
    "ReplicaSet": "replicasets",
    "Widget": "widgets",
    "Namespace": "namespaces",
    "CustomResourceDefinition": "customresourcedefinitions",
}
_EDITS = {"add": 3, "remove": 5, "rename": 2, "move": 3, "value": 3, "fixed": 3, "protect": 1, "retain": 1}
_NAMESPACED = ("ConfigMap", "Secret", "Service", "PersistentVolumeClaim", "Deployment", "Widget")


def _key(record) -> tuple[str, str]:
    return record.urn.kind, record.id


def _labels_by_hand(body) -> dict:
    labels = body.get("metadata", {}).get("labels", {})
    return {name: value for name, value in labels.items() if value.startswith("hand")}


class RandomCluster:
    def __init__(self, shop, cluster, audit, folders, crd, note, seen: Counter):
        self.shop, self.cluster, self.audit, self.folders, self.note, self.seen = (
            shop,
            cluster,
            audit,
            folders,
            note,
            seen,
        )
        self.own = f"own-{uuid.uuid4().hex[:8]}"
        self.namespaces = [shop.namespace, cluster.namespace(), self.own]
        self.crd, self.version = crd, f"{crd['spec']['group']}/v1"
        self.resources, self.applied = {}, {}
        self.serial = 0
        shop.write(PROGRAM)
        shop.stack.set_config("password", SECRET, secret=True)

    # The cluster, as the server tells it

    def path(self, kind, id_=""):
        prefixes = {
            "Deployment": "/apis/apps/v1",
            "ReplicaSet": "/apis/apps/v1",
            "Widget": f"/apis/{self.version}",
            "CustomResourceDefinition": "/apis/apiextensions.k8s.io/v1",
        }
        namespace, _, name = id_.rpartition("/")
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"{prefixes.get(kind, '/api/v1')}{scope}/{_PLURALS[kind]}/{name}".rstrip("/")

    def objects(self) -> dict:
        """By kind and id, once nothing is being deleted."""

        def settled():
            found = {}
            for kind, name in (
                ("Namespace", self.own),
                ("CustomResourceDefinition", self.crd["metadata"]["name"]),
            ):
                if live := self.cluster.get(self.path(kind, name)):
                    found[kind, name] = live
            for kind in *_NAMESPACED, "ReplicaSet":
                for each in (self.cluster.get(self.path(kind)) or {}).get("items", ()):
                    if (namespace := each["metadata"]["namespace"]) in self.namespaces:
                        found[kind, f"{namespace}/{each['metadata']['name']}"] = each
            uids = {each["metadata"]["uid"] for each in found.values()}
            is_busy = any(
                "deletionTimestamp" in each["metadata"]
                or any(owner["uid"] not in uids for owner in each["metadata"].get("ownerReferences", ()))
                for each in found.values()
            )
            return None if is_busy else [found]

        return wait_for(settled, "deletions to end", timeout=120)[0]

    # Edits of the program

    def fresh(self, prefix) -> str:
        self.serial += 1
        return f"{prefix}{self.serial}"

    def add(self, rng, kind=None):
        kinds = {each["kind"] for each in self.resources.values()}
        kind = kind or rng.choice([*_NAMESPACED, *sorted({"Namespace", "CRD"} - kinds)])
        self.resources[self.fresh("r")] = {
            "kind": "ConfigMap" if kind == "Widget" and "CRD" not in kinds else kind,
            "object": rng.choice([None, self.fresh("o")]),
            "namespace": rng.choice(
                [*self.namespaces, self.own] if "Namespace" in kinds else self.namespaces[:2]
            ),
            "value": "v0",
            "fixed": "a",
            "protect": False,
            "retain": False,
            "linked": kind not in ("Namespace", "CRD") and rng.random() < 0.7,
        }

    def edit(self, rng):
        [how] = rng.choices(list(_EDITS), list(_EDITS.values()))
        holders = [name for name, each in self.resources.items() if each["kind"] in ("Namespace", "CRD")]
        others = sorted(self.resources.keys() - holders)
        if how == "add" or len(others) < 3:
            return self.add(rng)
        is_for_holder = holders and how not in ("move", "fixed") and rng.random() < 0.4
        name = rng.choice(holders if is_for_holder else others)
        each = self.resources[name]
        self.note(f"{how} {name}: {each}")
        if how == "remove":
            del self.resources[name]
            if name in holders and rng.random() < 0.6:
                inside = ("namespace", self.own) if each["kind"] == "Namespace" else ("kind", "Widget")
                self.resources = {
                    key: it
                    for key, it in self.resources.items()
                    if it[inside[0]] != inside[1] or it["kind"] == "CRD"
                }
        elif how == "rename":
            self.resources[self.fresh("r")] = self.resources.pop(name)
        elif how == "move":
            has_own = any(self.resources[other]["kind"] == "Namespace" for other in holders)
            each["namespace"] = rng.choice(self.namespaces if has_own else self.namespaces[:2])
        elif how == "value":
            each["value"] = self.fresh("v")
        elif how == "fixed":
            each["fixed"] = "b" if each["fixed"] == "a" else "a"
        else:
            each[how] = not each[how]
        return None

    # Changes by hand

    def change_by_hand(self, rng):
        found = self.objects()
        managed = sorted(
            found.keys() & {_key(each) for each in self.records() if each.urn.kind in _NAMESPACED}
        )
        if not managed:
            return
        kind, id_ = rng.choice(managed)
        how, namespace = rng.choice(["delete", "change", "add", "owned", "stranger"]), id_.partition("/")[0]
        self.note(f"by hand: {how} {kind} {id_}")
        self.seen[f"by hand: {how}"] += 1
        if how == "delete":
            self.cluster.delete(self.path(kind, id_))
        elif how in ("change", "add"):
            labels = {"value" if how == "change" else "hand": self.fresh("hand")}
            self.cluster.patch(
                self.path(kind, id_), {"metadata": {"labels": labels}}, manager="kubectl-label"
            )
        else:
            live = self.cluster.get(self.path(kind, id_))
            owner = {
                "apiVersion": live["apiVersion"],
                "kind": kind,
                "name": live["metadata"]["name"],
                "uid": live["metadata"]["uid"],
            }
            metadata = {"name": self.fresh("theirs"), "ownerReferences": [owner] if how == "owned" else []}
            with suppress(ClusterError):
                self.cluster.create(
                    self.path("ConfigMap", f"{namespace if how == 'owned' else self.own}/"),
                    {"metadata": metadata},
                )

    # Updates

    def records(self):
        return [each for each in self.shop.stack.snapshot(reveal=True).records if each.is_physical]

    async def preview(self, **request):
        spec = {"resources": self.resources, "own": self.own, "crd": self.crd, "version": self.version}
        (self.shop.folder / "spec.json").write_text(json.dumps(spec))
        self.shop.stack.forget_answers()
        plan = await self.shop.stack.preview(Request(**request))
        if plan.renames:
            plan = await self.shop.stack.preview(Request(**request, renames=plan.renames))
        assert not any("bug in Stackdeck" in each.hint for each in plan.diagnostics), plan.diagnostics
        self.require_no_secret(json.dumps(plan_json(plan, {}, sames=True)), repr(plan.diagnostics))
        return plan

    async def update(self, rng, kind=Kind.UPDATE):
        before, records = self.objects(), self.records()
        self.audit.requests()
        plan = await self.preview(kind=kind, refresh=rng.random() < 0.25)
        assert self.audit.writes() == []
        self.note(
            f"{plan.request}: {[(str(each.op), each.urn.name, each.record.id) for each in plan.changes]}"
        )
        # What the plan lacks, the update would only wait for.
        if problems := [each for each in plan.diagnostics if each.is_error or "it needs" in each.message]:
            self.note(f"refused: {[each.headline for each in problems]}")
            self.seen[
                "refused, for a dependent" if "would also delete" in problems[0].message else "refused"
            ] += 1
            self.resources = copy.deepcopy(self.applied)
            return
        if rng.random() < 0.1:
            self.change_by_hand(rng)
            before = self.objects()
        consent, interruption = rng.random() < 0.6, rng.choice([None, None, None, "stop", "abandon"])
        report = await self.apply(plan, consent, interruption, rng.randint(1, 3))
        writes = [each for each in self.audit.requests() if is_write(each)]
        after = self.objects()

        self.require_planned_writes(plan, writes)
        self.require_planned_losses(plan, records, before, after, consent)
        self.require_drift_kept(plan, before, after)
        if report and report.update.succeeded:
            self.seen["succeeded"] += 1
            self.seen.update(f"step: {step.op}" for step in plan.changes)
            self.seen["dependents deleted"] += sum(len(step.also_deletes) for step in plan.steps)
            self.resources = {} if kind is Kind.DESTROY else self.resources
            self.applied = copy.deepcopy(self.resources)
            await self.require_settled(after)
        self.require_no_secret(
            *(
                path.read_text()
                for each in self.folders
                for path in each.rglob("*.*")
                if path.is_file() and path.suffix != ".pyc"
            )
        )

    async def apply(self, plan, consent, interruption, steps_before):
        """None if it was refused or abandoned."""
        stop, events = asyncio.Event(), []

        def hear(event):
            events.append(event)
            if interruption and sum(isinstance(each, StepStarted) for each in events) == steps_before:
                stop.set() if interruption == "stop" else applying.cancel()

        controls = Controls(stop, may_lose_data=("**",) if consent else ())
        applying = asyncio.ensure_future(self.shop.stack.apply(plan, hear, controls))
        await asyncio.wait([applying])
        self.require_no_secret(repr(events))
        if applying.cancelled():
            self.seen["abandoned"] += 1
            # A request that was in flight ends in its thread.
            await asyncio.sleep(0.5)
            self.objects()
            assert await self.shop.stack.recover({}) == ()
            return None
        if isinstance(error := applying.exception(), DataLossError | StalePlanError):
            self.note(f"not applied: {error}")
            self.seen[type(error).__name__] += 1
            return None
        report = applying.result()
        if errors := [each.headline for each in report.diagnostics if each.is_error]:
            self.note(f"failed: {errors}")
            self.seen[
                "stopped" if "was stopped" in errors[0] else f"failed: {errors[0].partition('): ')[2][-45:]}"
            ] += 1
        return report

    # Checks

    def require_planned_writes(self, plan, writes):
        kinds = {plural: kind for kind, plural in _PLURALS.items()}
        written = {_key(step.new) for step in plan.changes if step.new}
        deleted = {_key(step.old) for step in plan.changes if step.deletes_object}
        for entry in writes:
            about = entry["objectRef"]
            namespace = "" if about["resource"] == "namespaces" else about.get("namespace", "")
            key = kinds[about["resource"]], f"{namespace}/{about['name']}".lstrip("/")
            assert key in (deleted if entry["verb"] == "delete" else written), (
                f"{entry['verb']} {key} is not in the plan"
            )

    def require_planned_losses(self, plan, records, before, after, consent):
        left = {each["metadata"]["uid"] for each in after.values()}
        steps = {_key(step.old): step for step in plan.changes if step.deletes_object}
        along = {each.uid for step in plan.steps for each in step.also_deletes}
        held = {_key(each): each for each in records if not each.pending_replacement}
        for key, live in before.items():
            if live["metadata"]["uid"] in left:
                continue
            step, record = steps.get(key), held.get(key)
            assert step or live["metadata"]["uid"] in along, f"{key} is gone, and the plan didn't name it"
            if record:
                assert step, f"{key} is one of the stack's, and is gone without a step"
                assert not record.retain_on_delete, f"{key} was retained, and is gone"
                assert not record.protect or record.pending_delete or (step.new and not step.new.protect), (
                    f"{key} was protected"
                )
                assert consent or key[0] != "PersistentVolumeClaim" or step.op is Op.DELETE, (
                    f"{key} lost its data"
                )

    def require_drift_kept(self, plan, before, after):
        undone = {each.urn for each in plan.drift if each.reverted}
        shown = {_key(step.record) for step in plan.steps if step.urn in undone}
        # A refresh in an update that didn't end has put the change into the state, so the step's own diff has it.
        shown |= {_key(step.old) for step in plan.changes if step.old and _labels_by_hand(step.old.inputs)}
        for key in () if plan.request.refresh else before.keys() & after.keys() - shown:
            if before[key]["metadata"]["uid"] == after[key]["metadata"]["uid"]:
                assert _labels_by_hand(after[key]) == _labels_by_hand(before[key]), (
                    f"{key} was reverted unseen"
                )

    async def require_settled(self, objects):
        """The next plan is empty, and its drift is exactly where the cluster differs from the program."""
        plan = await self.preview()
        assert not plan.errors, plan.errors
        assert not [step.urn for step in plan.changes if step.record.is_physical]
        expected = set()
        for record in self.records():
            live, wanted = objects.get(_key(record)), self.resources[record.urn.name]
            if (
                live is None
                or live["metadata"]["labels"].get("value") != wanted["value"]
                or "hand" in live["metadata"]["labels"]
            ):
                expected.add(record.urn)
            if live and wanted["kind"] == "Service":
                assert (live["spec"]["clusterIP"] == "None") == (wanted["fixed"] == "a")
        assert {each.urn for each in plan.drift} == expected
        self.seen["drift reported"] += len(expected)

    def require_no_secret(self, *texts):
        for text in texts:
            assert SECRET not in text
            assert base64.b64encode(SECRET.encode()).decode().rstrip("=") not in text

    async def close(self):
        await self.shop.close()
        self.cluster.delete(self.path("CustomResourceDefinition", self.crd["metadata"]["name"]))
        for namespace in self.namespaces:
            self.cluster.delete(self.path("Namespace", namespace))
