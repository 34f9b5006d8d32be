---
argument_specs:
  main:
    short_description: Remove what Shorttail added, and nothing else
    options:
      shorttail_prefix:
        description: Where the software was installed, if not in the usual place.
        type: str
