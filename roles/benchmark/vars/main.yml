---
__benchmark_archive: "{{ shorttail_controller.cache }}/benchmark-{{ shorttail_plan.releases.benchmark.key }}.tar"
