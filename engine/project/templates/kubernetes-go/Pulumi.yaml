name: kubernetes-go
description: nginx in Go
runtime: go
