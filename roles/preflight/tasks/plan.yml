---
- name: Plan
  shorttail.cluster.cluster_plan:
    after_changes: "{{ __preflight_again | default(false) }}"
  run_once: true # noqa: run-once[task]
  register: __preflight
  no_log: "{{ __preflight_no_log }}"
