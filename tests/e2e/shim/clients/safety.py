"""Replaces a claim with an inline program, first without consent and then with it."""

import json

import pulumi
from pulumi import automation as auto


def claim(name):
    inputs = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "annotations": {"pulumi.com/skipAwait": "true"}},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    return lambda: pulumi.CustomResource("kubernetes:core/v1:PersistentVolumeClaim", "data", inputs)


stack, events, seen = auto.select_stack("dev", work_dir="."), [], {}
try:
    stack.up(program=claim("second"), on_event=events.append)
except auto.CommandError as error:
    seen["refusal"] = str(error)
seen["failed"] = [each.res_op_failed_event.metadata.type for each in events if each.res_op_failed_event]
seen["forced"] = stack.preview(program=claim("second"), replace=["**::data"], plan="plan.json").change_summary
events.clear()
stack.up(program=claim("second"), plan="plan.json", on_event=events.append)
seen["steps"] = [each.res_outputs_event.metadata.op for each in events if each.res_outputs_event]
print(json.dumps(seen))
