---
argument_specs:
  main:
    short_description: Remove what Shorttail added, and nothing else
    examples: |
      - name: Remove what Shorttail added
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.uninstall
    options:
      shorttail_prefix:
        description: Where the software was installed, if not in the usual place.
        type: str
