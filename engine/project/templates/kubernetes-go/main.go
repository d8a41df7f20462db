// An nginx Deployment, and a Service that reaches it from inside the cluster.
package main

import (
	"errors"

	appsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() {
	pulumi.Run(declare)
}

func declare(ctx *pulumi.Context) error {
	// Change it with `stackdeck config set replicas 3`.
	replicas, err := config.TryInt(ctx, "replicas")
	if errors.Is(err, config.ErrMissingVar) {
		replicas = 1
	} else if err != nil {
		return err
	}
	labels := pulumi.StringMap{"app": pulumi.String("nginx")}

	deployment, err := appsv1.NewDeployment(ctx, "nginx", &appsv1.DeploymentArgs{
		Spec: appsv1.DeploymentSpecArgs{
			Replicas: pulumi.Int(replicas),
			Selector: metav1.LabelSelectorArgs{MatchLabels: labels},
			Template: corev1.PodTemplateSpecArgs{
				Metadata: metav1.ObjectMetaArgs{Labels: labels},
				Spec: corev1.PodSpecArgs{
					Containers: corev1.ContainerArray{corev1.ContainerArgs{
						Name:  pulumi.String("nginx"),
						Image: pulumi.String("nginx:1.28"),
						Ports: corev1.ContainerPortArray{corev1.ContainerPortArgs{ContainerPort: pulumi.Int(80)}},
					}},
				},
			},
		},
	})
	if err != nil {
		return err
	}

	service, err := corev1.NewService(ctx, "nginx", &corev1.ServiceArgs{
		Spec: corev1.ServiceSpecArgs{
			Type:     pulumi.String("ClusterIP"),
			Selector: labels,
			Ports:    corev1.ServicePortArray{corev1.ServicePortArgs{Port: pulumi.Int(80)}},
		},
	}, pulumi.DependsOn([]pulumi.Resource{deployment}))
	if err != nil {
		return err
	}

	ctx.Export("deployment", deployment.Metadata.Name())
	ctx.Export("service", service.Metadata.Name())
	ctx.Export("cluster_ip", service.Spec.ClusterIP())
	return nil
}
