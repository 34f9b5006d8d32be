---
argument_specs:
  main:
    short_description: The CUDA Hadamard kernel for the GPUs found, and a check of every kernel
    examples: |
      - name: Install the runtime with its Hadamard kernels, and check them
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.hadamard
    options:
      hadamard_check:
        description: >-
          Whether to compare the node's Hadamard kernels with a plain reference after installing them, and to fail if one is wrong
          or cannot run.
        type: bool
        default: true
