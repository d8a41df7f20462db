// An nginx Deployment, and a Service that reaches it from inside the cluster.
using System.Collections.Generic;
using Pulumi;
using Pulumi.Kubernetes.Types.Inputs.Apps.V1;
using Pulumi.Kubernetes.Types.Inputs.Core.V1;
using Pulumi.Kubernetes.Types.Inputs.Meta.V1;
using Apps = Pulumi.Kubernetes.Apps.V1;
using Core = Pulumi.Kubernetes.Core.V1;

return await Pulumi.Deployment.RunAsync(() =>
{
    // Change it with `stackdeck config set replicas 3`.
    var replicas = new Pulumi.Config().GetInt32("replicas") ?? 1;
    var labels = new InputMap<string> { { "app", "nginx" } };
    var container = new ContainerArgs
    {
        Name = "nginx",
        Image = "nginx:1.28",
        Ports = { new ContainerPortArgs { ContainerPortValue = 80 } },
    };

    var deployment = new Apps.Deployment("nginx", new DeploymentArgs
    {
        Spec = new DeploymentSpecArgs
        {
            Replicas = replicas,
            Selector = new LabelSelectorArgs { MatchLabels = labels },
            Template = new PodTemplateSpecArgs
            {
                Metadata = new ObjectMetaArgs { Labels = labels },
                Spec = new PodSpecArgs { Containers = { container } },
            },
        },
    });

    var service = new Core.Service("nginx", new ServiceArgs
    {
        Spec = new ServiceSpecArgs
        {
            Type = "ClusterIP",
            Selector = labels,
            Ports = { new ServicePortArgs { Port = 80 } },
        },
    }, new CustomResourceOptions { DependsOn = { deployment } });

    return new Dictionary<string, object?>
    {
        ["deployment"] = deployment.Metadata.Apply(metadata => metadata.Name),
        ["service"] = service.Metadata.Apply(metadata => metadata.Name),
        ["cluster_ip"] = service.Spec.Apply(spec => spec.ClusterIP),
    };
});
