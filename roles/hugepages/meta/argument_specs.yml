---
argument_specs:
  main:
    short_description: Hugepages near the NICs, and the limit on locked memory
    options:
      shorttail_plan:
        description: This host's plan, from the preflight role. Without it, this role plans by itself.
        type: dict
