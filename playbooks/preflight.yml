---
- name: Check the inventory
  ansible.builtin.import_playbook: _inventory.yml
  vars:
    __shorttail_checks_switches: >-
      {{ 'qos' in preflight_parts | default(['qos']) and 'qos' not in ansible_skip_tags
         and ansible_run_tags | intersect(['all', 'qos']) | length > 0 }}

- name: Discover and plan
  hosts: gpu_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  tags: [always]
  tasks:
    # The role checks every variable itself, and names the file that a wrong one is in.
    - name: Discover and plan
      ansible.builtin.import_role:
        name: shorttail.cluster.preflight
        rolespec_validate: false
