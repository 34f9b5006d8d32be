---
__job_archive: "{{ shorttail_controller.cache }}/job-{{ __job_run.name }}.tar"
__job_logs: "{{ shorttail_controller.report_dir }}/logs"
# A dead node has no plan, and so no rank.
__job_nodes: >-
  {%- set nodes = [] -%}
  {%- for name in ansible_play_hosts -%}
    {%- set _ = nodes.append({'name': name, 'address': hostvars[name].shorttail_plan.address}) -%}
  {%- endfor -%}
  {{ nodes }}
