"""Steps for the tests of the review, built without a provider."""

from dataclasses import replace

from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.planning.diff import changed_paths
from engine.review.build import review_steps
from tui.views.review import review_lines

DEPLOYMENT, CONFIG_MAP = "kubernetes:apps/v1:Deployment", "kubernetes:core/v1:ConfigMap"
CLAIM = "kubernetes:core/v1:PersistentVolumeClaim"
SERVICES = ["cart", "catalog", "checkout", "payments", "search", "users"]


def record(type_, name, inputs, parent=None, **fields) -> Record:
    return Record(Urn.of("dev", "shop", type_, name, parent), True, name, inputs, parent=parent, **fields)


def step(type_, name, old, new, *, needs=(), **fields) -> Step:
    """A step between two sets of inputs, either of which may be None."""
    before, after = (None if each is None else record(type_, name, each) for each in (old, new))
    changed = changed_paths(old, new) if before and after else ()
    op = Op.CREATE if old is None else Op.DELETE if new is None else Op.UPDATE if changed else Op.SAME
    after = after and replace(after, dependencies=tuple(each.urn for each in needs))
    found = Step(op, (after or before).urn, before, after, declared=new or {}, changed=changed)
    return replace(found, **fields)


def workload(*containers, **pod) -> dict:
    return {"spec": {"template": {"spec": {"containers": list(containers), **pod}}}}


def app(image="shop/app:1", memory="128Mi", name="app", **more) -> dict:
    return {"name": name, "image": image, "resources": {"requests": {"memory": memory}}, **more}


def review(steps, **options):
    return review_steps(steps, {}, {}, **options)


def said(steps, **options) -> list[str]:
    """The review's lines, with single spaces."""
    return [" ".join(line.plain.split()) for line in review_lines(review(steps, **options))]
