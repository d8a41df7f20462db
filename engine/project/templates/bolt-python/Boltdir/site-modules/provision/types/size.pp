type Provision::Size = Integer[1, 65536]
