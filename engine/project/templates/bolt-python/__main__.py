"""Runs the plan `provision` when its files or its hosts change.

`stackdeck hosts plan run provision targets=production` runs it with no state, and `--noop` shows what it would change.
"""

import pulumi
import stackdeck_hosts as hosts

if not hosts.get_targets("production"):
    raise pulumi.RunError("List your hosts under `production` in Boltdir/inventory.yaml.")

# A folder that stands in for /, to try this without changing the system.
root = pulumi.Config().get("root") or ""
provision = hosts.Plan("provision", plan="provision", targets="production", parameters={"root": root})

pulumi.export("cluster", provision.result)
