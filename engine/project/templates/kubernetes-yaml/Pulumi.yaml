name: kubernetes-yaml
description: nginx in YAML
runtime: yaml

config:
  # Change it with `stackdeck config set replicas 3`.
  replicas:
    type: integer
    default: 1

variables:
  labels:
    app: nginx

# An nginx Deployment, and a Service that reaches it from inside the cluster.
resources:
  nginxDeployment:
    type: kubernetes:apps/v1:Deployment
    name: nginx
    properties:
      spec:
        replicas: ${replicas}
        selector:
          matchLabels: ${labels}
        template:
          metadata:
            labels: ${labels}
          spec:
            containers:
              - name: nginx
                image: nginx:1.28
                ports:
                  - containerPort: 80

  nginxService:
    type: kubernetes:core/v1:Service
    name: nginx
    properties:
      spec:
        type: ClusterIP
        selector: ${labels}
        ports:
          - port: 80
    options:
      dependsOn:
        - ${nginxDeployment}

outputs:
  deployment: ${nginxDeployment.metadata.name}
  service: ${nginxService.metadata.name}
  cluster_ip: ${nginxService.spec.clusterIP}
