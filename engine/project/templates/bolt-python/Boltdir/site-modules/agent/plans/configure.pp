plan agent::configure (TargetSpec $targets, Target $leader, Sensitive[String] $token, String $root) {
  apply($targets, _description => 'the agent') {
    $folder = "${root}/etc/consul.d"

    file { $folder: ensure => directory }

    file { "${folder}/consul.hcl":
      content => epp('agent/consul.hcl.epp', {
        role  => provision::role($trusted['certname'], $leader.name),
        join  => [pick($leader.host, $leader.name)],
        token => $token,
      }),
      mode    => '0600',
    }
    ~> agent::unit { 'consul':
      command => "/usr/bin/consul agent -config-dir ${folder}",
      root    => $root,
    }
  }
}
