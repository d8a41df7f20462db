name: kubernetes-javascript
description: An nginx Deployment and its Service, in JavaScript
runtime:
  name: nodejs
  options:
    typescript: false
