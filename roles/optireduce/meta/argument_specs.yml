---
argument_specs:
  main:
    short_description: The patched Gloo with the OptiReduce runtime, and its settings
    options:
      shorttail_plan:
        description: This host's plan, from the preflight role. Without it, this role plans by itself.
        type: dict
