# There is no TLS and no ACL here, so keep ports 8300 to 8302 within a network that you trust.
datacenter       = "{{ datacenter }}"
data_dir         = "{{ root }}/var/lib/consul"
server           = true
bootstrap_expect = {{ servers }}
retry_join       = {{ peers }}
bind_addr        = "{{ address }}"
client_addr      = "127.0.0.1"
