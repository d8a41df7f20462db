description: Installs, configures and starts Consul or Nomad
parameters:
  targets: {type: TargetSpec}
  agent: {type: "Enum[consul, nomad]"}
  version: {type: String}
  datacenter: {type: String}
  address: {type: String}
  root: {type: String}
steps:
  - name: installed
    task: agent::install
    targets: $targets
    parameters:
      agent: $agent
      version: $version
      root: $root
  - task: agent::configure
    targets: $targets
    parameters:
      agent: $agent
      datacenter: $datacenter
      address: $address
      peers: $installed.names
      servers: $installed.count
      root: $root
