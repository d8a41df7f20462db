"""The Kubernetes provider: any kind that the API server lists, by server-side apply."""
