name: kubernetes-typescript
description: nginx in TypeScript
runtime: nodejs
