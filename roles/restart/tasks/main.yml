---
- name: Plan, if the playbook has not
  ansible.builtin.include_role:
    name: preflight
    tasks_from: alone
  vars:
    preflight_parts: [rdma, cuda]
  when: shorttail_plans_by_role | default(shorttail_plan is not defined)

- name: Put the drivers into use
  when: not ansible_check_mode
  block:
    - name: Start the drivers, or see what stands in their way
      driver_state:
        plan: "{{ shorttail_plan }}"
      register: __restart_first
      when: shorttail_plan.stack.watches_drivers

    # Once, since it reads every host's variables.
    - name: See who restarts
      ansible.builtin.set_fact:
        __restart_order:
          batches: "{{ __restart_batches }}"
          plans_again: "{{ __restart_anything_changed }}"
      run_once: true # noqa: run-once[task]

    - name: Restart in batches
      ansible.builtin.include_tasks: batch.yml
      loop: "{{ __restart_order.batches }}"
      loop_control:
        loop_var: __restart_batch

    # Only a working driver can say what its GPUs and ports are.
    - name: Plan again
      ansible.builtin.include_role:
        name: preflight
        tasks_from: again
      when: __restart_order.plans_again
