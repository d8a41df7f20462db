config:
  database:storage: 50Gi
