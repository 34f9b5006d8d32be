---
- name: Reserve hugepages, and let jobs lock memory
  shorttail.cluster.hugepages:
    pages: "{{ shorttail_plan.hugepages }}"
    lift_memlock: "{{ shorttail_plan.lifts_memlock }}"
