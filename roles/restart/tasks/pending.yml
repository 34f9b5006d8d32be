---
- name: Say what is still outstanding
  ansible.builtin.fail:
    msg: "{{ shorttail_plan.drivers.pending | join(' ') }}"
  when: shorttail_plan.drivers.pending | length > 0 and not ansible_check_mode
