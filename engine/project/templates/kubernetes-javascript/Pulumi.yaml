name: kubernetes-javascript
description: nginx in JavaScript
runtime:
  name: nodejs
  options:
    typescript: false
