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
    options: {}
