"""Updates with an inline program that has a hook, and that no longer declares the stack's resource."""

import json

import pulumi
from pulumi import automation as auto


def program():
    hooks = pulumi.ResourceHookBinding(before_delete=[pulumi.ResourceHook("note", print)])
    pulumi.ComponentResource("shop:index:Part", "b", opts=pulumi.ResourceOptions(hooks=hooks))


try:
    auto.select_stack("dev", work_dir=".").up(program=program)
except auto.CommandError as error:
    print(json.dumps(str(error)))
