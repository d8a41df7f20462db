"""Volumes for claims. The real controller binds them; nothing is stored."""

from engine.sandbox.api import Object

_PROVISIONER = "sandbox.stackdeck"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"

DEFAULT_CLASS: Object = {
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": _PROVISIONER,
}


def class_of(claim: Object) -> str:
    """The old annotation wins over the field, as it does in the controller."""
    annotations = claim["metadata"].get("annotations", {})
    return str(annotations.get(_BETA_CLASS, claim["spec"].get("storageClassName", "")))


def is_bound(claim: Object) -> bool:
    return bool(claim.get("status", {}).get("phase") == "Bound")


def wants_volume(claim: Object) -> bool:
    """Whether to provision a volume for a claim. False if it selects a volume that someone else creates."""
    spec = claim["spec"]
    chosen = spec.get("volumeName") or spec.get("selector")
    return bool(class_of(claim)) and not chosen and "deletionTimestamp" not in claim["metadata"]


def volume_for(claim: Object, storage_class: Object, *, has_consumer: bool) -> Object | None:
    """Build the volume for a claim, on behalf of whichever provisioner the class names."""
    if storage_class["provisioner"] == "kubernetes.io/no-provisioner":
        return None
    if storage_class.get("volumeBindingMode") == "WaitForFirstConsumer" and not has_consumer:
        return None
    metadata, spec = claim["metadata"], claim["spec"]
    name = f"pvc-{metadata['uid']}"
    return {
        "metadata": {"name": name, "annotations": {_PROVISIONED_BY: _PROVISIONER}},
        "spec": {
            "storageClassName": class_of(claim),
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "accessModes": spec["accessModes"],
            "volumeMode": spec.get("volumeMode", "Filesystem"),
            "persistentVolumeReclaimPolicy": storage_class.get("reclaimPolicy", "Delete"),
            "claimRef": {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                **{field: metadata[field] for field in ("namespace", "name", "uid")},
            },
            "csi": {"driver": _PROVISIONER, "volumeHandle": name},
        },
    }


def is_reclaimable(volume: Object) -> bool:
    metadata = volume["metadata"]
    return (
        metadata.get("annotations", {}).get(_PROVISIONED_BY) == _PROVISIONER
        and volume.get("status", {}).get("phase") == "Released"
        and volume["spec"].get("persistentVolumeReclaimPolicy") == "Delete"
        and "deletionTimestamp" not in metadata
    )
