---
__verify_nodes: "{{ ansible_play_hosts | map('extract', hostvars, '__verify_node') }}"
# Ansible starts the nodes one after another, and the first waits for the last.
__verify_stagger: "{{ 2 * ([ansible_play_hosts | length - 4, 0] | max) }}"
__verify_timeout: "{{ verify_timeout | int + __verify_stagger }}"
# The module ends its own job at the timeout. This is for the case that the module itself hangs.
__verify_outer_limit: "{{ __verify_timeout + 120 }}"
__verify_rates_limit: "{{ 4 * __verify_timeout + 120 * (shorttail_plan.rails | length) }}"
__verify_has_rdma: "{{ shorttail_plan.qos.applies or shorttail_plan.rdma_required }}"
__verify_rdma_ports: >-
  {%- set found = {} -%}
  {%- for own in ansible_play_hosts | map('extract', hostvars) if own.__verify_listening.evidence is defined -%}
    {%- set _ = found.update({own.inventory_hostname: own.__verify_listening.evidence}) -%}
  {%- endfor -%}
  {{ found }}
__verify_lost: >-
  {%- set lost = [] -%}
  {%- for name in ansible_play_hosts_all | difference(ansible_play_hosts) | sort -%}
    {%- set _ = lost.append(hostvars[name].shorttail_lost | default(
          {'name': name, 'cause': 'it failed or stopped answering during the run', 'remedy': 'Run the same command once it is back'})) -%}
  {%- endfor -%}
  {{ lost }}
