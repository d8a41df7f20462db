"""What a run writes to the cluster for its Stack: the report with the plan, and the outputs."""

import base64
import re
from http import HTTPStatus

from engine.gitops.cluster import CONFIG_MAPS, SECRETS
from engine.gitops.messages import RunReport
from engine.gitops.resource import LABEL, Object, StackObject
from engine.kube.client import ApiError, ApiResource, KubeClient
from engine.model.errors import StackdeckError
from engine.model.values import Props, reveal
from engine.state.codec import dump_json

_MANAGER = "stackdeck-run"
_SECRET_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")


async def publish_report(api: KubeClient, stack: StackObject, report: RunReport, plan: Object) -> None:
    content = {"data": {"report": report.dump()}, "binaryData": plan}
    await _put(
        api, stack, CONFIG_MAPS, {"kind": "ConfigMap", "metadata": stack.owned(stack.own_name), **content}
    )


async def publish_outputs(api: KubeClient, stack: StackObject, outputs: Props) -> None:
    """Write the stack's outputs to a Secret: strings as they are, and other values as JSON."""
    wanted, data = stack.spec["writeOutputsToSecret"], {}
    chosen = [(name, key or name) for name, _, key in (e.partition(":") for e in wanted.get("outputs", ()))]
    for name, key in chosen or [(name, name) for name in outputs]:
        if name not in outputs:
            raise StackdeckError(f'the stack has no output "{name}"', hint=f"It has: {', '.join(outputs)}.")
        if not _SECRET_KEY.fullmatch(key):
            raise StackdeckError(
                f'"{key}" can\'t be a key of a Secret',
                hint="Choose another key, as in `outputs: [NAME:KEY]`.",
            )
        value = reveal(outputs[name])
        data[key] = base64.b64encode(value.encode() if isinstance(value, str) else dump_json(value)).decode()
    metadata = stack.owned(wanted["name"]) | {"annotations": wanted.get("annotations", {})}
    metadata["labels"] = wanted.get("labels", {}) | metadata["labels"]
    await _put(api, stack, SECRETS, {"kind": "Secret", "metadata": metadata, "data": data})


async def _put(api: KubeClient, stack: StackObject, resource: ApiResource, body: Object) -> None:
    """Apply an object, unless someone else's has its name: that would be overwritten, and deleted with the Stack."""
    label = f'{body["kind"]} "{body["metadata"]["name"]}"'
    path = resource.path(stack.namespace, body["metadata"]["name"])
    try:
        found = await api.get(path)
        if found and found["metadata"].get("labels", {}).get(LABEL) != stack.name:
            raise StackdeckError(f"the {label} exists, and is not this Stack's", hint="It was left as it is.")
        await api.apply(path, {"apiVersion": "v1", **body}, _MANAGER, force=True, dry_run=False)
    except ApiError as error:
        if error.code != HTTPStatus.FORBIDDEN:
            raise
        raise StackdeckError(
            error.text, hint=f"The Stack's service account needs get, create and patch on the {label}."
        ) from None
