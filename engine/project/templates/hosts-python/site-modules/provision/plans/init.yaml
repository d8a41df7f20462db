description: Sets up swap, utilities, Consul and Nomad
parameters:
  targets: {type: TargetSpec}
  swap_megabytes: {type: "Integer[1]", default: 1024}
  consul_version: {type: String, default: 1.21.5}
  nomad_version: {type: String, default: 1.10.5}
  datacenter: {type: String, default: dc1}
  address:
    description: Where the agents listen. They fill in the default themselves
    type: String
    default: '{{ GetPrivateIP }}'
  root:
    description: A folder that stands in for /, to try this without changing the system
    type: String
    default: ''
steps:
  - name: swap
    task: base::swap
    targets: $targets
    parameters: {megabytes: $swap_megabytes, root: $root}
  - task: base::utilities
    targets: $targets
  - plan: agent
    targets: $targets
    parameters: {agent: consul, version: $consul_version, datacenter: $datacenter, address: $address, root: $root}
  - plan: agent
    targets: $targets
    parameters: {agent: nomad, version: $nomad_version, datacenter: $datacenter, address: $address, root: $root}
return: $swap.names
