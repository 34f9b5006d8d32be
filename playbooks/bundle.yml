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
    __bundle_path: "{{ shorttail_bundle | default('dist/shorttail-bundle.tar', true) | expanduser | realpath }}"
    __bundle_plans: "{{ dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, 'shorttail_plan'))) }}"
    __bundle_packages: /var/tmp/shorttail-packages-{{ shorttail_controller.run }}.tar
  tasks:
    - name: Make the bundle
      when: not ansible_check_mode
      block:
        - name: Choose a node of each kind
          bundle:
            state: planned
            path: "{{ __bundle_path }}"
            plans: "{{ __bundle_plans }}"
            project: "{{ shorttail_controller.project }}"
            cache: "{{ shorttail_controller.cache }}"
          run_once: true # noqa: run-once[task]
          delegate_to: localhost
          vars:
            ansible_become: false
          register: __bundle_planned

        - name: Download the distribution's packages
          bundle_packages:
            orders: "{{ __bundle_planned.orders[inventory_hostname] }}"
            archive: "{{ __bundle_packages }}"
          when: inventory_hostname in __bundle_planned.orders

        # As root, Ansible would hold all of it in memory.
        - name: Bring them to the controller
          ansible.builtin.fetch:
            src: "{{ __bundle_packages }}"
            dest: "{{ shorttail_controller.cache }}/packages-{{ inventory_hostname }}.tar"
            flat: true
          vars:
            ansible_become: false
          when: inventory_hostname in __bundle_planned.orders

        - name: Gather the rest, and write the bundle
          bundle:
            state: made
            path: "{{ __bundle_path }}"
            plans: "{{ __bundle_plans }}"
            project: "{{ shorttail_controller.project }}"
            cache: "{{ shorttail_controller.cache }}"
            debian_mirror: "{{ shorttail_controller.debian_mirror }}"
            channel: "{{ conda_channel | default(omit, true) }}"
          run_once: true # noqa: run-once[task]
          delegate_to: localhost
          vars:
            ansible_become: false
          environment: "{{ shorttail_environment | default({}) }}"
          register: __bundle_made

        - name: Say what was made
          ansible.builtin.debug:
            msg:
              - "{{ __bundle_path }}: {{ __bundle_made.components }} components, {{ __bundle_made.mib }} MiB, sha256 {{ __bundle_made.sha256 }}"
              - "Next, at the site, in a copy of this checkout: make optireduce-full BUNDLE={{ __bundle_path | basename }}"
          run_once: true # noqa: run-once[task]
      always:
        - name: Remove the packages from the node
          ansible.builtin.file:
            path: "{{ __bundle_packages }}"
            state: absent
          changed_when: false
