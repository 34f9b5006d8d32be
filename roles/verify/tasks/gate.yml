---
- name: See what may be sent next
  shorttail.cluster.proof_gate:
  run_once: true # noqa: run-once[task]
  register: __verify_gate
