---
- name: Plan
  ansible.builtin.import_playbook: preflight.yml
  vars:
    preflight_purpose: bundle

- name: Make an offline bundle
  hosts: gpu_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  environment: "{{ shorttail_node_environment | default({}) }}"
  vars:
    __bundle_packages: /var/tmp/shorttail-packages-{{ shorttail_controller.run }}.tar
  tasks:
    - name: Make the bundle
      when: not ansible_check_mode
      block:
        - name: Choose a node of each kind
          shorttail.cluster.bundle:
            state: planned
          run_once: true # noqa: run-once[task]
          register: __bundle_planned

        - name: Download the distribution's packages
          shorttail.cluster.bundle_packages:
            requests: "{{ __bundle_planned.requests[inventory_hostname] }}"
            archive: "{{ __bundle_packages }}"
          when: inventory_hostname in __bundle_planned.requests

        # As root, Ansible would hold all of it in memory.
        - name: Bring them to the controller
          ansible.builtin.fetch:
            src: "{{ __bundle_packages }}"
            dest: "{{ shorttail_controller.cache }}/packages-{{ inventory_hostname }}.tar"
            flat: true
          vars:
            ansible_become: false
          when: inventory_hostname in __bundle_planned.requests

        - name: Gather the rest, and write the bundle
          shorttail.cluster.bundle:
            state: made
          run_once: true # noqa: run-once[task]
          register: __bundle_made

        - name: Say what was made
          ansible.builtin.debug:
            msg: "{{ __bundle_made.summary }}"
          run_once: true # noqa: run-once[task]
      always:
        - name: Remove the packages from the node
          ansible.builtin.file:
            path: "{{ __bundle_packages }}"
            state: absent
          changed_when: false
