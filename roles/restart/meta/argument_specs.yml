---
argument_specs:
  main:
    short_description: Put the installed drivers into use, by a reboot or a reload where that is allowed
    examples: |
      - name: Put new drivers into use, two nodes at a time after the first
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.restart
            restart_batch: 2
    options:
      restart_batch:
        description: How many nodes restart together, once the first node has come back. With 0, a quarter of the nodes do.
        type: int
        default: 0
      restart_timeout:
        description: How many seconds a node may take to come back.
        type: int
        default: 1200
  pending:
    short_description: Fail if a reboot or a consent is still outstanding
    options: {}
