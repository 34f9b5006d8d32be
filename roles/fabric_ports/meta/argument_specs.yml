---
argument_specs:
  main:
    short_description: The fabric ports' addresses, MTU, ARP policy and source routes
    options:
      shorttail_plan:
        description: This host's plan, from the preflight role. Without it, this role plans by itself.
        type: dict
