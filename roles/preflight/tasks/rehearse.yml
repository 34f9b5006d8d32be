---
- name: Try the driver packages on paper
  package_rehearsal:
    orders: "{{ __preflight_result.to_rehearse[inventory_hostname] }}"
  environment: "{{ shorttail_node_environment }}"
  register: __preflight_rehearsal
  when: inventory_hostname in __preflight_result.to_rehearse

- name: Plan with what the package tools said
  ansible.builtin.import_tasks: plan.yml
