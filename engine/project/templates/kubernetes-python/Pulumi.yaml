name: kubernetes-python
description: An nginx Deployment and its Service
runtime: python
