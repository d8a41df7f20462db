"""Evaluates as much of ARM's template language as the tests' Bicep files use."""

import hashlib
import re

_TOKEN = re.compile(r"'(?:[^']|'')*'|\w+|\S")
NESTED = "Microsoft.Resources/deployments"


class Unevaluated(Exception):
    """What-if evaluates neither `reference`, `list…` nor a secure parameter."""


class Evaluation:
    """One template in one scope. `resources` has those of its modules too, by id."""

    def __init__(self, template, parameters, subscription, group, *, what_if):
        self.template, self.subscription, self.group, self.what_if = template, subscription, group, what_if
        self.parameters = {name: each.get("value", "from a vault") for name, each in parameters.items()}
        self.resources, self.modules, self.skipped = {}, {}, []
        declared = template["resources"]
        for each in declared.values() if isinstance(declared, dict) else declared:
            if self.value(each.get("condition", True)):
                self._add(each)

    @property
    def outputs(self):
        return {
            name: {"type": each["type"].capitalize(), "value": self.value(each["value"])}
            for name, each in self.template.get("outputs", {}).items()
        }

    def _add(self, declared):
        name, group = self.value(declared["name"]), self.value(declared.get("resourceGroup", self.group))
        id_ = self._id(group, declared["type"], name)
        if declared["type"] != NESTED:
            body = {key: self.value(each) for key, each in declared.items() if key != "dependsOn"}
            self.resources[id_] = body | {"id": id_}
        elif self.what_if and "reference(" in str(declared["properties"].get("parameters")):
            self.skipped.append(id_)
        else:
            properties = declared["properties"]
            given = self.value(properties.get("parameters", {}))
            module = Evaluation(properties["template"], given, self.subscription, group, what_if=self.what_if)
            self.modules[name] = module
            self.resources |= module.resources
            self.skipped += module.skipped

    def _id(self, group, type_, name):
        if type_ == "Microsoft.Resources/resourceGroups":
            return f"{self.subscription}/resourceGroups/{name}"
        namespace, *kinds = type_.split("/")
        path = "/".join(f"{kind}/{part}" for kind, part in zip(kinds, name.split("/"), strict=True))
        return (
            f"{self.subscription}{f'/resourceGroups/{group}' if group else ''}/providers/{namespace}/{path}"
        )

    def value(self, value):
        if isinstance(value, dict):
            return {key: self.value(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.value, value))
        if not (isinstance(value, str) and value.startswith("[") and value.endswith("]")):
            return value
        try:
            return self._expression(_TOKEN.findall(value[1:]))
        except Unevaluated:
            return value

    def _expression(self, tokens):
        token = tokens.pop(0)
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if token.isdigit():
            return int(token)
        arguments = []
        while tokens.pop(0) != ")":
            if tokens[0] != ")":
                arguments.append(self._expression(tokens))
        result = self._call(token, *arguments)
        while tokens[0] in ".[":
            is_index = tokens[0] == "["
            result = result[int(tokens[1]) if is_index else tokens[1]]
            del tokens[: 3 if is_index else 2]
        return result

    def _call(self, function, *arguments):
        if self.what_if and function.startswith(("reference", "list")):
            raise Unevaluated
        match function:
            case "parameters":
                declared = self.template["parameters"][arguments[0]]
                if self.what_if and declared["type"].startswith("secure"):
                    raise Unevaluated
                return self.parameters.get(arguments[0], self.value(declared.get("defaultValue")))
            case "variables":
                return self.value(self.template["variables"][arguments[0]])
            case "format":
                return arguments[0].format(*arguments[1:])
            case "resourceGroup" | "deployment":
                return {"id": f"{self.subscription}/resourceGroups/{self.group}", "location": "westeurope"}
            case "subscription":
                return {"subscriptionId": self.subscription.rpartition("/")[2]}
            case "uniqueString":
                return hashlib.sha256(str(arguments).encode()).hexdigest()[:13]
            case "resourceId" | "extensionResourceId":
                return self._id(self.group, *arguments[-2:])
            case "reference":
                return {"outputs": self.modules[arguments[0].rpartition("/")[2]].outputs}
            case "listKeys":
                return {"keys": [{"value": f"listed-key-of-{arguments[0].rpartition('/')[2]}"}]}
        raise NotImplementedError(function)
