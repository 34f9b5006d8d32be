---
- name: Plan
  ansible.builtin.import_playbook: preflight.yml
  vars:
    preflight_parts: [qos]
    __shorttail_changes: true
    __shorttail_switches_suffice: true

- name: Set PFC, ECN and DCB
  hosts: gpu_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  environment: "{{ shorttail_node_environment | default({}) }}"
  roles:
    # The switches first: a NIC gets PFC only once its switch port has it.
    - shorttail.cluster.switch_qos
    - shorttail.cluster.nic_qos
  post_tasks:
    - name: End with what is outstanding
      ansible.builtin.import_role:
        name: shorttail.cluster.restart
        tasks_from: pending

    - name: Compare each cable's ends
      ansible.builtin.import_role:
        name: shorttail.cluster.switch_qos
        tasks_from: conclude

- name: Set PFC, ECN and DCB on switches alone
  hosts: switches
  gather_facts: false
  any_errors_fatal: true
  vars:
    # Inventories name network_cli and enable here, which need not be installed.
    ansible_connection: local
    ansible_become: false
    ansible_become_method: ansible.builtin.sudo
  tasks:
    - name: Do so if the run has no node
      ansible.builtin.include_role:
        name: shorttail.cluster.switch_qos
      when: query('ansible.builtin.inventory_hostnames', ansible_limit | default('all')) | intersect(groups.gpu_nodes | default([])) | length == 0
