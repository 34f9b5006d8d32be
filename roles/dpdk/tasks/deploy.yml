---
- name: Install DPDK's libraries
  shorttail.cluster.os_packages:
    names: "{{ shorttail_plan.packages.dpdk }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"

- name: Install DPDK
  ansible.builtin.include_role:
    name: shorttail.cluster.release
  vars:
    release_name: dpdk
  when: not shorttail_plan.releases.dpdk.is_active

- name: Set up the group optireduce, and any second NIC
  shorttail.cluster.job_access:
    group: optireduce
    users: "{{ shorttail_plan.users }}"
    second_nic: "{{ shorttail_plan.vfio or omit }}"
