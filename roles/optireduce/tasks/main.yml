---
- name: Install what it needs, if the playbook has not planned
  ansible.builtin.include_role:
    name: "{{ __optireduce_needed }}"
  loop: [dpdk, pytorch, conda]
  loop_control:
    loop_var: __optireduce_needed
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [runtime]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Install the runtime
  ansible.builtin.include_role:
    name: release
  vars:
    release_name: runtime

- name: Grant access to DPDK
  ansible.builtin.import_tasks: access.yml

- name: Configure
  ansible.builtin.import_tasks: configure.yml

- name: End the upgrade, unless the Hadamard kernel is still to come
  ansible.builtin.import_tasks: settle.yml
  when: "'hadamard' not in shorttail_plan.releases or ('hadamard' not in shorttail_controller.parts and __hadamard_needed is not defined)"
