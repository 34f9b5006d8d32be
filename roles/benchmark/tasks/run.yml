---
- name: Run the suite
  ansible.builtin.include_role:
    name: shorttail.cluster.job
    tasks_from: run
  vars:
    job_spec:
      paths: "{{ __benchmark_planned.copied }}"
      texts:
        plan.json: "{{ __benchmark_planned.plan | to_json }}"
      check: [python, -m, optireduce_bench.check, plan.json]
      arguments: [-m, optireduce_bench.suite, plan.json]
      environment: "{{ shorttail_environment | default({}) | combine(shorttail_node_environment, __benchmark_planned.environment) }}"
      limit: "{{ __benchmark_planned.plan.limit }}"
      keeps_nothing: true

- name: Write the figures
  shorttail.cluster.benchmark:
    planned: "{{ __benchmark_planned }}"
  run_once: true # noqa: run-once[task]
  register: __benchmark_report

- name: Show the figures
  ansible.builtin.debug:
    msg: "{{ [''] + __benchmark_report.summary }}"
  run_once: true # noqa: run-once[task]
