"""The Kubernetes API client, with kubeconfigs, credentials and watches."""
