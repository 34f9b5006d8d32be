---
- name: Prove the cluster
  ansible.builtin.include_tasks: prove.yml
  when: not ansible_check_mode

- name: Say that nothing was proven
  ansible.builtin.debug:
    msg: Check mode sends no packets, so nothing was proven and no report was written.
  run_once: true # noqa: run-once[task]
  when: ansible_check_mode
