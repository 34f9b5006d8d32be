---
argument_specs:
  main:
    short_description: Compile one part on one node, keep the result on the controller, and install it on all nodes
    examples: |
      - name: Provide the plan's DPDK
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.release
            release_name: dpdk
    options:
      release_name:
        description: The part to compile and install.
        type: str
        choices: [dpdk, runtime, pytorch, hadamard]
        required: true
