---
argument_specs:
  main:
    short_description: Internal to Shorttail. The other roles begin with it, so that each works alone
    options:
      role_plan_parts:
        description: The parts that the role installs.
        type: list
        elements: str
        required: true
      role_plan_purpose:
        description: What the plan is for, if not for an install.
        type: str
        choices: [prove, monitor]
