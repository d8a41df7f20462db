name: hosts-python
description: Swap, utilities, Consul and Nomad on your hosts, over SSH
runtime: python
template:
  quickstart: List your hosts in inventory.yaml.
