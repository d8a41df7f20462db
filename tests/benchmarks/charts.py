"""From a save to the repainted plan, in a platform project whose Helm chart doesn't change."""

import os
from collections.abc import Iterator
from statistics import median
from unittest.mock import patch

from engine.support.tools import find_user_tool
from tests.benchmarks.cold import cold_run
from tests.benchmarks.results import faster, row
from tests.benchmarks.saves import editing
from tests.benchmarks.world import World
from tests.support.projects import Shop
from tests.support.spies import Spy

RESOURCES = 13
SAVES = 9

PROGRAM = """
import json
import yaml

stage, config = pulumi.get_stack(), pulumi.Config()
SERVICES = ["accounts", "billing", "inventory", "mail", "media", "reports", "reviews", "sessions"]

spaces = {}
for team in "ingress", "metrics", "storage", "services":
    space = k8s.core.v1.Namespace(team, metadata={"name": f"{stage}-{team}", "labels": {"stage": stage}})
    spaces[team] = space.metadata.name
    k8s.core.v1.ResourceQuota(
        team,
        metadata={"name": "limits", "namespace": spaces[team]},
        spec={"hard": {"pods": config.get("pods") or "50"}},
        opts=pulumi.ResourceOptions(parent=space),
    )

k8s.helm.v3.Release(
    "proxy",
    name="proxy",
    chart="./charts/proxy",
    namespace=spaces["ingress"],
    values={"copies": config.get_int("proxies") or 1},
)

def scrape(service):
    keep = {"action": "keep", "source_labels": ["__meta_kubernetes_service_name"], "regex": service}
    discover = {"role": "endpoints", "namespaces": {"names": [f"{stage}-services"]}}
    return {
        "job_name": service,
        "scheme": "http",
        "scrape_interval": "15s",
        "kubernetes_sd_configs": [discover],
        "relabel_configs": [keep],
    }

def panel(number, service):
    query = f'sum by (code) (rate(http_requests_total{{service="{service}", code=~"5.."}}[10m])) / 60'
    limits = [{"color": "orange", "value": 5}]
    return {"id": number, "type": "stat", "title": service, "targets": [{"expr": query}], "thresholds": limits}

scraping = {"global": {"external_labels": {"stage": stage}}, "scrape_configs": list(map(scrape, SERVICES))}
board = json.dumps({"title": "Errors", "panels": [panel(*each) for each in enumerate(SERVICES)]})
for app, image, files in (
    ("collector", "prom/prometheus:v3.5.0", {"scrape.yml": yaml.safe_dump(scraping)}),
    ("boards", "grafana/grafana:MARK", {"errors.json": board}),
):
    settings = k8s.core.v1.ConfigMap(app, metadata={"namespace": spaces["metrics"]}, data=files)
    mount = {"name": "settings", "mount_path": "/settings"}
    pod = {
        "containers": [{"name": app, "image": image, "volume_mounts": [mount]}],
        "volumes": [{"name": "settings", "config_map": {"name": settings.metadata.name}}],
    }
    k8s.apps.v1.Deployment(
        app,
        metadata={"name": app, "namespace": spaces["metrics"]},
        spec={
            "selector": {"match_labels": {"app": app}},
            "template": {"metadata": {"labels": {"app": app}}, "spec": pod},
        },
    )

pulumi.export("namespaces", spaces)
pulumi.export("zone", f"{stage}.shop.test")
pulumi.export("authority", "\\n".join(f"{line:064x}" for line in range(42)))
pulumi.export("board", board)
pulumi.export("database", {"host": "db.shop.test", "login": {"password": config.require_secret("dbPassword")}})
"""

CHART = {
    "Chart.yaml": "apiVersion: v2\nname: proxy\nversion: 1.0.0\n",
    "values.yaml": "copies: 1\nimage: nginx:1.27\nroutes: 20\n",
    "templates/proxy.yaml": """
{{- $name := .Release.Name }}
kind: ServiceAccount
apiVersion: v1
metadata:
  name: {{ $name }}
---
kind: ConfigMap
apiVersion: v1
metadata:
  name: {{ $name }}
data:
  routes.conf: |
    {{- range until (int .Values.routes) }}
    location /v{{ . }}/ { proxy_pass http://backend-{{ . }}; }
    {{- end }}
---
kind: Service
apiVersion: v1
metadata:
  name: {{ $name }}
spec:
  type: LoadBalancer
  ports: [{name: http, port: 80}]
  selector: {proxy: {{ $name }}}
---
kind: Deployment
apiVersion: apps/v1
metadata:
  name: {{ $name }}
spec:
  replicas: {{ .Values.copies }}
  selector:
    matchLabels: {proxy: {{ $name }}}
  template:
    metadata:
      labels: {proxy: {{ $name }}}
    spec:
      serviceAccountName: {{ $name }}
      containers: [{name: proxy, image: "{{ .Values.image }}", ports: [{containerPort: 80}]}]
""",
}


def platform(world: World) -> Shop:
    shop = world.shop(PROGRAM)
    for name, text in CHART.items():
        (path := shop.folder / "charts/proxy" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    shop.run("config", "set", "--secret", "dbPassword", "swordfish")
    return shop


def save_to_plan(world: World) -> Iterator[str]:
    world.fresh_cluster()
    shop = platform(world)
    helm = Spy(find_user_tool("helm"), world.folder / "helm-spy")
    ours, cold = [], []
    with patch.dict(os.environ, STACKDECK_TOOLS=str(world.folder / "helm-spy")):
        shop.run("up", "--yes", "--skip-preview")
        assert "install" in helm.runs()
        with editing(shop) as (screen, save):
            save("warm")
            screen.rest(2)
            helm.runs()
            for turn in range(SAVES):
                ours.append(save(f"turn{turn}x"))
                screen.rest(0.3)
                cold.append(cold_run(shop.folder, RESOURCES))
                screen.rest(0.3)
            runs = len(helm.runs())
    work = f"Save to repainted plan, a platform of {RESOURCES} resources with a Helm chart that didn't change"
    yield faster(work, median(ours), "cold run", median(cold), 10)
    yield row(f"… helm processes in {SAVES} saves", str(runs), target="none", met=not runs)
