name: kubernetes-typescript
description: An nginx Deployment and its Service, in TypeScript
runtime: nodejs
