---
- name: Run the suite
  ansible.builtin.include_role:
    name: job
    tasks_from: run
  vars:
    __job:
      paths: "{{ __benchmark_planned.copied }}"
      texts:
        plan.json: "{{ __benchmark_planned.plan | to_json }}"
      check: [python, -m, optireduce_bench.check, plan.json]
      arguments: [-m, optireduce_bench.suite, plan.json]
      environment: "{{ shorttail_environment | default({}) | combine(shorttail_node_environment, __benchmark_hub, __benchmark_planned.environment) }}"
      limit: "{{ __benchmark_planned.plan.limit }}"
      keeps_nothing: true

- name: Report on the controller
  run_once: true # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
  block:
    - name: Write the figures
      benchmark_report:
        directory: "{{ shorttail_controller.report_dir }}"
        plan: "{{ __benchmark_planned.plan }}"
        nodes: "{{ __benchmark_nodes }}"
        notes: "{{ __benchmark_planned.left_out }}"
      register: __benchmark_report

    - name: Show the figures
      ansible.builtin.debug:
        msg: "{{ [''] + __benchmark_report.summary }}"
