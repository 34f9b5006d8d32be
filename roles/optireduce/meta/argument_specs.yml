---
argument_specs:
  main:
    short_description: The patched Gloo with the OptiReduce runtime, and its settings
    examples: |
      - name: Install the runtime, and all that it needs
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.optireduce
    options: {}
