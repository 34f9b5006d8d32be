---
__job_archive: "{{ shorttail_controller.cache }}/job-{{ __job_run.name }}.tar"
__job_logs: "{{ shorttail_controller.report_dir }}/logs"
__job_controller: >-
  {{ lookup('ansible.builtin.pipe', 'cut -d " " -f 4 /proc/$PPID/stat 2>/dev/null || ps -o ppid= -p $PPID') }}
# A dead node has no plan, and so no rank.
__job_nodes: >-
  {%- set nodes = [] -%}
  {%- for name in ansible_play_hosts -%}
    {%- set _ = nodes.append({'name': name, 'address': hostvars[name].shorttail_plan.address}) -%}
  {%- endfor -%}
  {{ nodes }}
