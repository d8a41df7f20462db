plan agent::report (TargetSpec $targets) {
  $results = run_command('systemctl is-active consul', $targets, _catch_errors => true)
  unless $results.ok {
    fail_plan("Consul isn't running on ${results.error_set.names.join(', ')}.")
  }
  get_targets($targets).each |$host| {
    out::message("${host.name} runs Consul on ${host.facts['os']['name']}")
  }
}
