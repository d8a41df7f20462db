config:
  services:replicas: 2
  services:version: 2.2.4
