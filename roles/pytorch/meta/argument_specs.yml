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
    options:
      shorttail_plan:
        description: This host's plan, from the preflight role. Without it, this role plans by itself.
        type: dict
