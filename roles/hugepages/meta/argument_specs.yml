---
argument_specs:
  main:
    short_description: Hugepages near the NICs, and the limit on locked memory
    examples: |
      - name: Reserve 2 GiB where the datapath needs hugepages
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.hugepages
            vars:
              hugepages_mib: 2048
    options: {}
