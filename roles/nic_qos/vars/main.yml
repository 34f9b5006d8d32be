---
# What the switch itself shows outweighs the inventory's word.
__nic_qos_switch_says: "{{ switch_qos_state.ready[inventory_hostname] | default(none) }}"
__nic_qos_switches_ready: "{{ shorttail_plan.qos.arguments.switches_ready if __nic_qos_switch_says is none else __nic_qos_switch_says }}"
