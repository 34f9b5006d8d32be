---
- name: Resolve the driver packages, without installing them
  shorttail.cluster.package_rehearsal:
    orders: "{{ __preflight.to_rehearse[inventory_hostname] }}"
  environment: "{{ shorttail_node.environment }}"
  register: __preflight_rehearsal
  when: inventory_hostname in __preflight.to_rehearse

- name: Plan with what the package tools said
  ansible.builtin.import_tasks: plan.yml
