---
argument_specs:
  main:
    short_description: DPDK with the mlx5 and AF_XDP drivers
    examples: |
      - name: Install DPDK
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.dpdk
    options:
      shorttail_plan:
        description: This host's plan, from the preflight role. Without it, this role plans by itself.
        type: dict
