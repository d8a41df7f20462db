groups:
  - name: production
    # One, three or five hosts, by names or addresses at which they reach each other too:
    # targets: [node1.example.com, node2.example.com, node3.example.com]
    targets: []
config:
  ssh:
    # The user and the key come from ~/.ssh/config and the agent, unless they are set here.
    run-as: root
