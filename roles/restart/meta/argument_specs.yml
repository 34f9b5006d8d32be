---
argument_specs:
  main:
    short_description: Put the installed drivers into use, by a reboot or a reload where that is allowed
    options:
      shorttail_plan:
        description: This host's plan, from the preflight role. Without it, this role plans by itself.
        type: dict
      restart_batch:
        description: How many nodes restart together, after the first has come back. With 0, a quarter of them.
        type: int
        default: 0
      restart_timeout:
        description: Seconds that a node may take to come back.
        type: int
        default: 1200
  pending:
    short_description: Fail if a reboot or a consent is still outstanding
    options: {}
