name: bolt-python
description: Bolt plans in the Puppet language that set up swap, packages and services
runtime: python
template:
  quickstart: List your hosts in Boltdir/inventory.yaml.
