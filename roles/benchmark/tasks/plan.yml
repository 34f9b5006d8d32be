---
- name: Plan the benchmark
  shorttail.cluster.benchmark:
  run_once: true # noqa: run-once[task]
  register: __benchmark_planned
