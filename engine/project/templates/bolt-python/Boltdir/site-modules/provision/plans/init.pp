# Sets up a small Consul cluster, whose server is the first target. The hosts need a repository with Consul.
#
# @param root A folder that stands in for /, to try this without changing the system.
plan provision (
  TargetSpec      $targets,
  Provision::Size $swap_megabytes = 1024,
  String          $root           = '',
) {
  $hosts = get_targets($targets)
  if $hosts.empty {
    fail_plan('There is no target. List your hosts in Boltdir/inventory.yaml.')
  }
  $leader = $hosts[0]
  apply_prep($hosts)

  run_plan('base::swap', $hosts, megabytes => $swap_megabytes, root => $root)
  run_plan('base::packages', $hosts)
  $token = run_plan('provision::token', $leader, root => $root)
  run_plan('agent::configure', $hosts, leader => $leader, token => $token, root => $root)
  run_plan('agent::report', $hosts)

  return Hash($hosts.map |$host| { [$host.name, provision::role($host.name, $leader.name)] })
}
