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
    options: {}
