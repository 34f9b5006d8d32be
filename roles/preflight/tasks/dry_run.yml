---
- name: Resolve the driver packages, without installing them
  shorttail.cluster.package_dry_run:
    requests: "{{ __preflight.to_resolve[inventory_hostname] }}"
  environment: "{{ shorttail_node.environment }}"
  register: __preflight_dry_run
  when: inventory_hostname in __preflight.to_resolve

- name: Plan with what the package tools said
  ansible.builtin.import_tasks: plan.yml
