---
- name: Restart one batch
  when: inventory_hostname in __restart_batch
  any_errors_fatal: true
  block:
    # A job may have started while the earlier batches were away.
    - name: Look once more, and reload the RDMA driver if that is enough
      shorttail.cluster.driver_state:
        plan: "{{ shorttail_plan }}"
        reload: true
      register: __restart_now

    - name: Reboot
      ansible.builtin.reboot:
        msg: "Shorttail: {{ __restart_now.reasons | join('; ') }}"
        reboot_timeout: "{{ restart_timeout }}"
      when: __restart_now.how == 'reboot'

    - name: Check that the node is back whole
      shorttail.cluster.driver_state:
        plan: "{{ shorttail_plan }}"
        restarted_from: "{{ __restart_now }}"
      when: __restart_now.how in ['reboot', 'reload']
