---
argument_specs:
  main:
    short_description: Internal to Shorttail. The other roles depend on it, so that each works alone
    options:
      role_plan_parts:
        description: The parts that the role installs. With none, it proves the cluster.
        type: list
        elements: str
        required: true
