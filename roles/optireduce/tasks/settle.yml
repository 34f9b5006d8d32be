---
- name: Note the releases in use, for a rollback
  runtime_generation:
    state: settled
    prefix: "{{ shorttail_plan.prefix }}"
