# There is no TLS and no ACL here, so keep ports 4647 and 4648 within a network that you trust.
datacenter = "{{ datacenter }}"
data_dir   = "{{ root }}/var/lib/nomad"
bind_addr  = "{{ address }}"

addresses {
  http = "127.0.0.1"
}

advertise {
  http = "127.0.0.1"
}

server {
  enabled          = true
  bootstrap_expect = {{ servers }}
}

client {
  enabled = true
}
