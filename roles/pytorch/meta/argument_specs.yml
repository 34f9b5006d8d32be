---
argument_specs:
  main:
    short_description: With optireduce_pytorch set to source, PyTorch compiled against the patched Gloo
    examples: |
      - name: Compile PyTorch, if the inventory sets optireduce_pytorch to source
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.pytorch
    options: {}
