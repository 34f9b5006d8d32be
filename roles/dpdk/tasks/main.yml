---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [dpdk]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Install DPDK's libraries
  os_packages:
    names: "{{ shorttail_plan.packages.dpdk }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"

- name: Install DPDK
  ansible.builtin.include_role:
    name: release
  vars:
    release_name: dpdk

- name: Set up the group optireduce, and any second NIC
  job_access:
    group: optireduce
    users: "{{ shorttail_plan.users }}"
    second_nic: "{{ shorttail_plan.vfio or omit }}"
