"""Programs for the workbench's tests. `Shop.write` puts two lines of imports before each."""

SITE = """
settings = k8s.core.v1.ConfigMap("settings", metadata={"name": "settings"}, data={"colour": "red"})
labels = {"app": "web"}
env = [{"name": "FIRST", "value": "1"}, {"name": "LAST", "value": "9"}]
web = k8s.apps.v1.Deployment(
    "web",
    metadata={"name": "web"},
    spec={
        "replicas": 1,
        "selector": {"match_labels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "web", "image": "nginx:1.27", "env": env}]},
        },
    },
)
pulumi.export("colour", settings.data["colour"])
"""

CHAIN = """
ConfigMap = k8s.core.v1.ConfigMap
base = ConfigMap("base", metadata={"name": "base"}, data={"size": "1"})
user = ConfigMap("user", metadata={"name": "user"}, data={"of": base.metadata["uid"]})
apart = ConfigMap("apart", metadata={"name": "apart"}, data={"size": "2"})
"""

# These need no cluster.
PARTS = """
for name in ["alpha", "beta"]:
    group = pulumi.ComponentResource("shop:index:Group", name)
    pulumi.ComponentResource("shop:index:Part", f"{name}-part", opts=pulumi.ResourceOptions(parent=group))
pulumi.export("size", 1)
"""
