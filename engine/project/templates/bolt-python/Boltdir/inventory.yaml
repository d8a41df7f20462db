groups:
  - name: production
    # The first host is the leader:
    # targets: [node1.example.com, node2.example.com]
    targets: []
config:
  ssh:
    # The user and the key come from ~/.ssh/config and the agent, unless they are set here.
    run-as: root
