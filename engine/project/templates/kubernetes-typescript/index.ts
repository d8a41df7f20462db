// An nginx Deployment, and a Service that reaches it from inside the cluster.
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

// Change it with `stackdeck config set replicas 3`.
const replicas = new pulumi.Config().getNumber("replicas") ?? 1;
const labels = { app: "nginx" };

const nginx = new k8s.apps.v1.Deployment("nginx", {
  spec: {
    replicas,
    selector: { matchLabels: labels },
    template: {
      metadata: { labels },
      spec: {
        containers: [{ name: "nginx", image: "nginx:1.28", ports: [{ containerPort: 80 }] }],
      },
    },
  },
});

const frontend = new k8s.core.v1.Service(
  "nginx",
  { spec: { type: "ClusterIP", selector: labels, ports: [{ port: 80 }] } },
  { dependsOn: [nginx] },
);

export const deployment = nginx.metadata.name;
export const service = frontend.metadata.name;
export const cluster_ip = frontend.spec.clusterIP;
