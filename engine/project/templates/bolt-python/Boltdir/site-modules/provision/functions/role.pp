function provision::role(String $host, String $leader) >> Enum['server', 'client'] {
  $host ? {
    $leader => 'server',
    default => 'client',
  }
}
