# Returns the cluster's key, which the target makes the first time that it is asked.
plan provision::token (TargetSpec $targets, String $root) {
  return run_task('provision::token', $targets, path => "${root}/etc/cluster.key").first.sensitive['token']
}
