---
argument_specs:
  main:
    short_description: The RDMA stack, which is MLNX_OFED, DOCA-OFED or the distribution's, and the NICs' firmware settings
    examples: |
      - name: Install the RDMA stack that suits the cards
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.mlnx_ofed
    options:
      shorttail_plan:
        description: This host's plan, from the preflight role. Without it, this role plans by itself.
        type: dict
