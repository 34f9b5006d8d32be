---
- name: Note the settings
  ansible.builtin.import_tasks: settings.yml

# A node that cannot be read is one reason among others: the plan names them all, and refuses.
- name: Read the nodes
  ignore_unreachable: true
  any_errors_fatal: false
  block:
    - name: Discover each node
      node_facts:
        prefix: "{{ shorttail_prefix }}"
        work_dir: "{{ shorttail_work_dir }}"
        users: "{{ optireduce_users }}"
        firmware: "{{ shorttail_settings.mlnx_ofed_firmware | length > 0 }}"
        conda_dir: "{{ shorttail_settings.conda_dir }}"
      register: __preflight_reading
      tags: [reported_later]

    - name: Hand over the environment
      ansible.builtin.include_tasks: environment.yml
      when: shorttail_environment | length > 0 and __preflight_reading.node is defined
  rescue:
    - name: Keep the reason for the plan
      ansible.builtin.set_fact:
        __preflight_reading: "{{ ansible_failed_result }}"

# Every node's dpdk.cfg lists all of its peers, whichever of them this run may change.
- name: Read the nodes outside the limit
  when: inventory_hostname == ansible_play_hosts | first
  ignore_unreachable: true
  any_errors_fatal: false
  block:
    - name: Discover the other nodes
      node_facts:
        prefix: "{{ shorttail_prefix }}"
        work_dir: "{{ shorttail_work_dir }}"
      become: false
      delegate_to: "{{ item }}"
      loop: "{{ groups.gpu_nodes | difference(ansible_play_hosts_all) }}"
      register: __preflight_outside
      tags: [reported_later]
  rescue:
    - name: Keep the reasons for the plan
      ansible.builtin.set_fact:
        __preflight_outside: "{{ ansible_failed_result }}"
