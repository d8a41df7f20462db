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

FLEET = """
CONF = "http {\\n" + "  # a line\\n" * 9 + "  size 1m;\\n}\\n"
for name in ["cart", "catalog", "checkout", "orders", "payments", "search", "shipping", "users"]:
    within = pulumi.ResourceOptions(parent=pulumi.ComponentResource("shop:index:Service", name))
    conf = k8s.core.v1.ConfigMap(f"{name}-conf", within, data={"proxy.conf": CONF, "flag": "newCart"})
    app = {"name": "app", "image": f"shop/{name}:1.4", "resources": {"requests": {"memory": "128Mi"}}}
    pods = {"containers": [app], "volumes": [{"name": "c", "config_map": {"name": conf.metadata.name}}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": pods}
    spec = {"selector": {"match_labels": {"app": name}}, "template": template}
    metadata = {"name": name, "annotations": {"pulumi.com/skipAwait": "true"}}
    k8s.apps.v1.Deployment(name, within, metadata=metadata, spec=spec)
"""


async def plan_a_release(shop):
    """Deploy FLEET, and then edit its image, its memory with one odd value, and its proxy's configuration."""
    shop.write(FLEET)
    await shop.up()
    shop.edit(':1.4"', ":{1.4 if name == 'checkout' else 1.5}\"")
    shop.edit('"128Mi"', '"64Mi" if name == "payments" else "256Mi"')
    shop.edit("size 1m", "size 8m")
