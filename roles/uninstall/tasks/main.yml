---
- name: Have SSH notice a dead node
  ansible.builtin.set_fact:
    ansible_ssh_args: "{{ lookup('shorttail.cluster.ssh_option', 'ssh_args') }}"
    ansible_ssh_pipelining: "{{ lookup('shorttail.cluster.ssh_option', 'pipelining') }}"

- name: Remove what Shorttail added
  shorttail.cluster.uninstall:
    prefix: "{{ shorttail_prefix | default(omit) }}"
    work_dir: "{{ shorttail_work_dir | default(omit) }}"
    consents: "{{ [cluster_allow | default([]), shorttail_also_allow | default([])] }}"
    lock_timeout: "{{ shorttail_lock_timeout | default(omit) }}"
  register: __uninstall_result

- name: Say what stays
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }}: {{ __uninstall_result.staying | join('; ') }}."
  when: __uninstall_result.staying | length > 0
