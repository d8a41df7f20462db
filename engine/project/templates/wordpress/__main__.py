"""WordPress and its database. Edit anything and save: the plan follows."""

import pulumi
from pulumi_kubernetes.apps.v1 import Deployment, DeploymentSpecArgs, StatefulSet
from pulumi_kubernetes.core.v1 import PersistentVolumeClaim, Secret, Service

config = pulumi.Config()
db_password = config.require_secret("dbPassword")


def storage(size):
    return {"access_modes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}


# The database

password = Secret("mariadb-password", string_data={"password": db_password})
from_secret = {"secret_key_ref": {"name": password.metadata.name, "key": "password"}}
db_labels = {"app": "mariadb"}

db_service = Service(
    "mariadb",
    spec={"cluster_ip": "None", "selector": db_labels, "ports": [{"port": 3306}]},
    # Its pods come after it, since the StatefulSet needs its name.
    metadata={"annotations": {"pulumi.com/skipAwait": "true"}},
)

db_container = {
    "name": "mariadb",
    "image": "mariadb:11.4",
    "env": [
        {"name": "MARIADB_DATABASE", "value": "wordpress"},
        {"name": "MARIADB_USER", "value": "wordpress"},
        {"name": "MARIADB_PASSWORD", "value_from": from_secret},
        {"name": "MARIADB_RANDOM_ROOT_PASSWORD", "value": "yes"},
    ],
    "ports": [{"container_port": 3306}],
    "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}},
    "volume_mounts": [{"name": "data", "mount_path": "/var/lib/mysql"}],
}

database = StatefulSet(
    "mariadb",
    # It finds its volume by this name, so a replacement keeps the data.
    metadata={"name": "mariadb"},
    spec={
        "service_name": db_service.metadata.name,
        "selector": {"match_labels": db_labels},
        "template": {"metadata": {"labels": db_labels}, "spec": {"containers": [db_container]}},
        "volume_claim_templates": [{"metadata": {"name": "data"}, "spec": storage("8Gi")}],
    },
)

# The site

files = PersistentVolumeClaim("wordpress-files", spec=storage("10Gi"))
site_labels = {"app": "wordpress"}

site_container = {
    "name": "wordpress",
    "image": "wordpress:6.8-apache",
    "env": [
        {"name": "WORDPRESS_DB_HOST", "value": db_service.metadata.name},
        {"name": "WORDPRESS_DB_USER", "value": "wordpress"},
        {"name": "WORDPRESS_DB_PASSWORD", "value_from": from_secret},
    ],
    "ports": [{"container_port": 80}],
    "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    "volume_mounts": [{"name": "files", "mount_path": "/var/www/html"}],
}
site_volume = {"name": "files", "persistent_volume_claim": {"claim_name": files.metadata.name}}

site = Deployment(
    "wordpress",
    spec=DeploymentSpecArgs(
        replicas=1,  # Change this to 2 and save.
        selector={"match_labels": site_labels},
        template={
            "metadata": {"labels": site_labels},
            "spec": {"containers": [site_container], "volumes": [site_volume]},
        },
    ),
    opts=pulumi.ResourceOptions(depends_on=[database]),
)

frontend = Service(
    "wordpress",
    spec={"type": "LoadBalancer", "selector": site_labels, "ports": [{"port": 80}]},
    opts=pulumi.ResourceOptions(depends_on=[site]),
)

address = frontend.status.load_balancer.ingress[0].apply(lambda ingress: ingress.ip or ingress.hostname)

pulumi.export("url", pulumi.Output.format("http://{}", address))
pulumi.export("database_host", db_service.metadata.name)
pulumi.export("database_password", db_password)
