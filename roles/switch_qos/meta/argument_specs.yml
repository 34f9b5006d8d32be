---
argument_specs:
  main:
    short_description: PFC, ECN and DCB on the switches, from the fabric's intent
    description:
      - In a play on the switches, it changes those. In a play on the nodes, it changes the group C(switches), and finds their ports by LLDP.
      - Each switch may have its own value of all but C(switch_qos_batch) and C(fabric_cabling).
    examples: |
      - name: Bring the nodes' switches to the intent
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.switch_qos
    options:
      switch_qos_platform:
        description: By default C(ansible_network_os). See the module M(switch_qos).
        type: str
      switch_qos_ports:
        description: Names and ranges, or a mapping from those to speeds. By default those that LLDP finds.
        type: raw
      switch_qos_speed:
        description: Of a port whose own is not known, by default 100G.
        type: str
      switch_qos_mtu:
        description: The IP packets that must pass. By default the nodes' MTU, or 9000 without nodes.
        type: int
      switch_qos_watchdog:
        description: The PFC watchdog. By default it is on wherever the platform has one.
        type: bool
      switch_qos_queue_buffer:
        description: The size of a queue's buffer, for Junos.
        type: str
      switch_qos_replace:
        description: Whether what someone else has bound or set may be displaced. By default not.
        type: bool
      switch_qos_save:
        description: Whether a change is saved. By default it is.
        type: bool
      switch_qos_revert_after:
        description: Seconds after which a change that is not confirmed undoes itself, by default 300.
        type: int
      switch_qos_backup_dir:
        description: Where the backups and journals are kept, by default C(~/.local/state/shorttail/switches).
        type: path
      switch_qos_batch:
        description: How many switches are changed at once, after the first.
        type: int
        default: 8
      fabric_cabling:
        description: The plan that the cables are checked against, from C(host/port) to a switch or to C(switch/port).
        type: dict
        default: {}
