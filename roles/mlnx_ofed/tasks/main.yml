---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [rdma]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Provide the tarball
  ansible.builtin.include_tasks: tarball.yml
  when: shorttail_plan.stack.rdma.tarball is not none and not ansible_check_mode

- name: Install the RDMA stack
  rdma_stack:
    wanted: "{{ shorttail_plan.stack.rdma }}"
    lift_memlock: "{{ shorttail_plan.lifts_memlock and shorttail_plan.has_rdma_device and shorttail_plan.uses_rdma }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"

- name: Set the NICs' firmware
  ansible.builtin.include_tasks: firmware.yml
  when: shorttail_plan.stack.firmware | length > 0
