"""Takes a stack through its life with the Python client, and prints what it saw. Usage: life.py inline|local"""

import json
import os
import sys

from program import program
from pulumi import automation as auto

is_inline, token = sys.argv[1] == "inline", os.environ["TOKEN"]
source = {"project_name": "shop", "program": program} if is_inline else {"work_dir": "."}
stack = auto.create_or_select_stack("test", **source)
stack.set_all_config({"title": auto.ConfigValue("a=b"), "token": auto.ConfigValue(token, secret=True)})
events = []
preview = stack.preview()
up = stack.up(on_event=events.append, message="first", color="never")
steps = [each.res_outputs_event.metadata for each in events if each.res_outputs_event]
seen = {
    "preview": preview.change_summary,
    "up": up.summary.resource_changes,
    "stdout": preview.stdout + up.stdout,
    "stderr": preview.stderr + up.stderr,
    "steps": [[each.op, each.type] for each in steps],
    "data": steps[0].new.inputs["data"],
    "events": repr(events),
    "id": up.outputs["id"].value,
    "isTokenSecret": up.outputs["token"].secret,
    "hasToken": up.outputs["token"].value == up.summary.config["shop:token"].value == token,
    "kind": up.summary.environment["exec.kind"],
    "refresh": stack.refresh().summary.resource_changes,
    "destroy": stack.destroy().summary.resource_changes,
    "history": [[each.version, each.kind, each.message] for each in stack.history(page_size=2, page=2)],
}
print(json.dumps(seen))
