class base::swap (Integer[1] $megabytes, String $root = '') {
  $file = "${root}/swapfile"
  $quoted = shellquote($file)

  Exec { provider => shell }

  exec { 'make the swap file':
    command => "umask 077 && dd if=/dev/zero of=${quoted} bs=1M count=${megabytes} && mkswap ${quoted}",
    creates => $file,
  }
  -> exec { 'use the swap file':
    command => "swapon ${quoted}",
    unless  => "swapon --show=NAME --noheadings | grep -qxF ${quoted}",
  }
  -> file_line { 'swap':
    path => "${root}/etc/fstab",
    line => "${file} none swap sw 0 0",
  }
}
