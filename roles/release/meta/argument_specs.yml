---
argument_specs:
  main:
    short_description: Compile once, keep the result on the controller, and install it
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
        description: Which of the plan's releases.
        type: str
        choices: [dpdk, runtime, pytorch, hadamard]
        required: true
