---
- name: Set up the fabric ports
  shorttail.cluster.fabric_ports:
    ports: "{{ shorttail_plan.ports }}"
  when: shorttail_plan.ports | length > 0 or shorttail_plan.has_port_settings
