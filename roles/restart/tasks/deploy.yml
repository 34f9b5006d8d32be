---
- name: Put the drivers into use
  when: not ansible_check_mode
  block:
    - name: Start the drivers, or see what stands in their way
      shorttail.cluster.driver_state:
        plan: "{{ shorttail_plan }}"
      register: __restart_first
      when: shorttail_plan.drivers.watches_drivers

    - name: See who restarts
      shorttail.cluster.restart_order:
      run_once: true # noqa: run-once[task]
      register: __restart_order

    - name: Restart in batches
      ansible.builtin.include_tasks: batch.yml
      loop: "{{ __restart_order.batches }}"
      loop_control:
        loop_var: __restart_batch

    # Only a working driver can say what its GPUs and ports are.
    - name: Plan again
      ansible.builtin.include_role:
        name: shorttail.cluster.preflight
        tasks_from: again
      when: __restart_order.plans_again
