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
    options: {}
