plan base::packages (TargetSpec $targets, Array[String[1]] $names = ['consul', 'curl', 'jq']) {
  apply($targets, _description => 'packages') {
    package { $names: ensure => installed }
  }
}
