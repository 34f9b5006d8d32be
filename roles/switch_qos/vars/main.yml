---
__switch_qos_is_on_nodes: "{{ shorttail_plan is defined }}"
__switch_qos_is_on_switches: "{{ not __switch_qos_is_on_nodes and inventory_hostname not in ['localhost'] + groups.gpu_nodes | default([]) }}"
__switch_qos_any: "{{ __switch_qos_is_on_switches or groups.switches | default([]) | length > 0 }}"
