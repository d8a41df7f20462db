"""What must hold of every state and every write. Each function gives what is wrong, in words."""

from engine.model.plan import Op
from engine.model.record import Action
from engine.planning.graph import integrity_errors
from tests.support.cloud import uid_of

_ALLOWED_BY = {
    "create": (Op.CREATE, Op.REPLACE),
    "update": (Op.UPDATE, Op.REPLACE, Op.IMPORT),
    "delete": (Op.DELETE, Op.REPLACE),
}


def holds_object(record):
    is_in_cloud = record.is_physical and record.urn.package != "pulumi"
    return is_in_cloud and not record.external and not record.pending_replacement


def invalid(working_state):
    """Looks at the records as they are too, since making a snapshot repairs some of what could be wrong."""
    records = list(working_state.records.values())
    providers = {each.ref for each in records}
    yield from integrity_errors(working_state.snapshot().records)
    yield from (
        f"{each.urn} has no provider"
        for each in records
        if each.is_physical and each.provider not in providers
    )
    held = [uid_of(each) for each in records if holds_object(each)]
    yield from (f"two records hold {uid}" for uid in set(held) if held.count(uid) > 1)


def leaks(cloud, snapshot):
    held = {uid_of(each) for each in snapshot.records if holds_object(each)}
    marks = {each.record.outputs.get("mark") for each in snapshot.pending}
    for found in list(cloud.objects.values()):
        if found.uid not in held | cloud.strangers and found.mark not in marks:
            yield f"{found.id} has leaked"


def phantoms(cloud, snapshot):
    """Records of objects that the stack itself has deleted."""
    if any(each.action is Action.DELETING for each in snapshot.pending):
        return
    for record in snapshot.records:
        is_gone = holds_object(record) and uid_of(record) not in cloud.objects.keys() | cloud.vanished
        # What was left inside a replaced object goes with it, and is due for a replacement of its own.
        if is_gone and not record.pending_delete and not record.tainted:
            yield f"the state has {record.urn.label}, which is gone"


def unannounced(verb, record, snapshot):
    action = Action(f"{verb.removesuffix('e')}ing")
    if not any((each.action, each.record.id) == (action, record.id) for each in snapshot.pending):
        yield f"the {verb} of {record.urn.label} was not in the journal first"


def unapproved(verb, record, steps):
    def covers(step):
        if verb == "create":
            return step.urn == record.urn
        return step.old is not None and step.old.id == record.id

    if not any(step.op in _ALLOWED_BY[verb] and covers(step) for step in steps):
        yield f"the {verb} of {record.urn.label} was not approved"


def premature(cloud, record, snapshot, steps):
    """Of a delete: what is anchored to the object must have gone first."""
    is_early = any(step.delete_first and step.old and step.old.id == record.id for step in steps)
    for user in filter(holds_object, snapshot.records):
        found = cloud.objects.get(uid_of(user))
        if not found or found.uid in cloud.strangers or "within" in found.inputs:
            continue
        # A partial update can leave two objects that need each other. No order of deletes suits both.
        if user.urn in record.needs() and record.urn not in user.needs():
            continue
        # A delete that comes first can't wait for a user that the program may be about to move elsewhere.
        declared = (
            step.new for step in steps if step.new and step.urn == user.urn and not user.pending_delete
        )
        stays = any(record.urn in new.property_dependencies.get("anchor", ()) for new in declared)
        if found.inputs.get("anchor") == uid_of(record) and (
            not is_early or (stays and not record.pending_delete)
        ):
            yield f"{record.urn.label} was deleted while {user.urn.label} was anchored to it"
