---
argument_specs:
  main:
    short_description: With optireduce_pytorch set to source, PyTorch compiled against the patched Gloo
    options:
      shorttail_plan:
        description: This host's plan, from the preflight role. Without it, this role plans by itself.
        type: dict
