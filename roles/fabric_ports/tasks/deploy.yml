---
- name: Set up the fabric ports
  shorttail.cluster.fabric_ports:
    ports: "{{ shorttail_plan.ports }}"
    firewall: "{{ shorttail_plan.firewall }}"
  when: shorttail_plan.ports | length > 0 or shorttail_plan.has_port_settings or shorttail_plan.firewall.opens
