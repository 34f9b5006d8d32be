---
argument_specs:
  main:
    short_description: The fabric ports' addresses, MTU, ARP policy and source routes
    examples: |
      - name: Set what the inventory's fabric_mtu and fabric_ports ask for
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.fabric_ports
    options:
      shorttail_plan:
        description: This host's plan, from the preflight role. Without it, this role plans by itself.
        type: dict
