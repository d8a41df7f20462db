name: kubernetes-go
description: An nginx Deployment and its Service, in Go
runtime: go
