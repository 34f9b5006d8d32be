---
- name: Read the nodes
  ansible.builtin.import_tasks: discover.yml

- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Resolve the driver packages
  ansible.builtin.include_tasks: dry_run.yml
  when: __preflight.to_resolve | length > 0

- name: Refuse, or keep the plan
  ansible.builtin.import_tasks: decide.yml

- name: Use the bundle
  ansible.builtin.include_tasks: bundle.yml
  when: __preflight.bundle != ''

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ __preflight.text }}"
  run_once: true # noqa: run-once[task]
