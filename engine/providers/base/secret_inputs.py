"""Inputs that are secret by their type, and that the SDK leaves unmarked.

They are marked as soon as they are declared, since a plan keeps the inputs from before any provider has seen them.
"""

from engine.model.credentials import with_credentials_marked
from engine.model.urn import PROVIDER_PREFIX
from engine.model.values import Props, conceal

_SECRET = "kubernetes:core/v1:Secret"


def with_secrets_marked(type_: str, inputs: Props) -> Props:
    if type_.startswith(PROVIDER_PREFIX):
        return with_credentials_marked(type_.removeprefix(PROVIDER_PREFIX), inputs)
    if type_ in (_SECRET, f"{_SECRET}Patch"):
        return with_data_concealed(inputs)
    if type_.startswith("kubernetes:") and type_.endswith("List") and isinstance(inputs.get("items"), list):
        usual = "Secret" if type_ == f"{_SECRET}List" else ""
        items = [
            with_data_concealed(item)
            if isinstance(item, dict) and item.get("kind", usual) == "Secret"
            else item
            for item in inputs["items"]
        ]
        return inputs | {"items": items}
    return inputs


def with_data_concealed(body: Props) -> Props:
    return body | {key: conceal(body[key]) for key in ("data", "stringData") if body.get(key)}
