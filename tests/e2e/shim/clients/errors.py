"""Prints the Python client's errors. The stack `dev` has resources, and `busy` is locked."""

import json

from pulumi import automation as auto


def error_of(action):
    try:
        action()
    except auto.CommandError as error:
        return [error.name, str(error)]
    return None


def crash():
    raise ValueError("a mistake")


workspace = auto.LocalWorkspace(work_dir=".")
seen = {
    "missing": error_of(lambda: auto.Stack.select("nope", workspace)),
    "existing": error_of(lambda: auto.Stack.create("dev", workspace)),
    "locked": error_of(auto.Stack.select("busy", workspace).up),
    "crash": error_of(lambda: auto.Stack.select("dev", workspace).up(program=crash)),
}
print(json.dumps(seen))
