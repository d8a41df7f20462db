config:
  services:version: 2.3.0
