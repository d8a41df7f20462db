plan base::swap (TargetSpec $targets, Integer[1] $megabytes, String $root) {
  apply($targets, _description => 'swap') {
    class { 'base::swap':
      megabytes => $megabytes,
      root      => $root,
    }
  }
}
