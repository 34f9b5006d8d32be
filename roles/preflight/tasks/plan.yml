---
- name: Plan
  cluster_plan:
    readings: "{{ __preflight_readings }}"
    table: "{{ lookup('ansible.builtin.file', __preflight_project ~ '/files/versions.yml') | from_yaml }}"
    additions: "{{ shorttail_versions | from_yaml if shorttail_versions is string else shorttail_versions }}"
    variables: "{{ __preflight_variables }}"
    parts: "{{ preflight_parts }}"
    project: "{{ __preflight_project }}"
    build_dir: "{{ shorttail_build_dir | realpath }}"
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
  register: __preflight_result
  no_log: "{{ __preflight_no_log }}"
