# A systemd service, with its unit file.
define agent::unit (String $command, String $root = '') {
  file { "${root}/etc/systemd/system/${title}.service":
    content => epp('agent/unit.epp', { name => $title, command => $command }),
  }
  ~> exec { "reload systemd for ${title}":
    command     => 'systemctl daemon-reload',
    provider    => shell,
    refreshonly => true,
  }
  ~> service { $title:
    ensure => running,
    enable => true,
  }
}
