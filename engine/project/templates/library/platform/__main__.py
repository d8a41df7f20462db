"""What the other projects of a stage share."""

import pulumi
from pulumi_kubernetes.core.v1 import Namespace

stage = pulumi.get_stack()
namespace = Namespace("library", metadata={"name": f"library-{stage}"})

pulumi.export("namespace", namespace.metadata.name)
pulumi.export("domain", f"{stage}.library.test")
