---
- name: Discover
  ansible.builtin.import_tasks: discover.yml

- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Rehearse
  ansible.builtin.include_tasks: rehearse.yml
  when: __preflight_result.to_rehearse | length > 0 and not __preflight_uses_bundle

- name: Use the bundle
  ansible.builtin.include_tasks: bundle.yml
  when: __preflight_uses_bundle and __preflight_result.problems | length == 0

- name: Decide
  ansible.builtin.import_tasks: decide.yml
  vars:
    __preflight_refusal: "Nothing was changed, because of the conflicts in this plan:"

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ __preflight_result.status if preflight_purpose == 'status' else __preflight_result.overview }}"
  run_once: true # noqa: run-once[task]
