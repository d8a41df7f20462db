"""main.bicep as one resource. Its outputs can be the inputs of any other."""

import pulumi
import stackdeck_bicep as bicep

storage = bicep.Deployment(
    "storage",
    file="main.bicep",
    location=pulumi.Config().get("location") or "westeurope",
    parameters={"groupName": f"{pulumi.get_project()}-{pulumi.get_stack()}"},
)

pulumi.export("account", storage.output("account"))
