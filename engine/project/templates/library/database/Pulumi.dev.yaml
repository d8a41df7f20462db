config:
  database:storage: 5Gi
