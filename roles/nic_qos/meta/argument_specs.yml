---
argument_specs:
  main:
    short_description: PFC, ECN and DCB on the NICs, from the fabric's intent
    examples: |
      - name: Bring the NICs to the intent
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.nic_qos
    options:
      nic_qos_revert_after:
        description: >-
          A change to the port that carries SSH is undone after this many seconds, unless the controller can still connect and
          confirms it.
        type: int
        default: 120
  compare:
    short_description: Only compare the NICs with the intent, as C(nic_qos_state)
    options: {}
  roll_back:
    short_description: Undo one run's changes
    options:
      nic_qos_run:
        description: The run's name.
        type: str
        required: true
      nic_qos_consents:
        description: What the rollback may do.
        type: list
        elements: str
        required: true
