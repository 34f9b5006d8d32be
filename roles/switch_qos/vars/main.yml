---
__switch_qos_is_on_nodes: "{{ shorttail_plan is defined }}"
__switch_qos_is_on_switches: "{{ not __switch_qos_is_on_nodes and inventory_hostname not in ['localhost'] + groups.gpu_nodes | default([]) }}"
__switch_qos_names: "{{ (groups.switches | default([]) + (ansible_play_hosts_all if __switch_qos_is_on_switches else [])) | unique }}"
__switch_qos_any: "{{ __switch_qos_names | length > 0 }}"
__switch_qos_selected: >-
  {{ ansible_play_hosts_all if __switch_qos_is_on_switches
     else query('ansible.builtin.inventory_hostnames', ansible_limit | default('all')) | intersect(__switch_qos_names) }}
__switch_qos_stand_ins: >-
  {%- set found = [] -%}
  {%- for name in __switch_qos_names if hostvars[name].stand_in | default(false) | bool -%}{%- set _ = found.append(name) -%}{%- endfor -%}
  {{ found }}
__switch_qos_build_dir: "{{ shorttail_build_dir | default('build') | realpath }}"
__switch_qos_directory: "{{ shorttail_report_dir | default(__switch_qos_build_dir ~ '/report') | realpath }}/switches"

# Each option of the module, and the variables that it may come from.
__switch_qos_sources:
  platform: [switch_qos_platform, ansible_network_os]
  intent: [fabric_qos]
  ports: [switch_qos_ports]
  speed: [switch_qos_speed]
  mtu: [switch_qos_mtu]
  watchdog: [switch_qos_watchdog]
  queue_buffer: [switch_qos_queue_buffer]
  allow: [cluster_allow]
  replace: [switch_qos_replace]
  save: [switch_qos_save]
  revert_after: [switch_qos_revert_after]
  backup_dir: [switch_qos_backup_dir]
# These are never kept as facts, which -v would print.
__switch_qos_login_sources:
  host: [ansible_ssh_host, ansible_host]
  port: [ansible_ssh_port, ansible_port]
  user: [ansible_ssh_user, ansible_user]
  password: [ansible_ssh_pass, ansible_ssh_password, ansible_password]
  become_password: [ansible_become_pass, ansible_become_password]
  private_key_file: [ansible_ssh_private_key_file, ansible_private_key_file]
  ssh_executable: [ansible_ssh_executable]
  timeout: [ansible_command_timeout]

# A play's and a role's variables are not in hostvars, so a switch that is in the play notes its own.
__switch_qos_own: >-
  {%- set found = {} -%}
  {%- for name in __switch_qos_sources.values() | flatten if query('ansible.builtin.varnames', '^' ~ name ~ '$') -%}
    {%- set _ = found.update({name: lookup('ansible.builtin.vars', name)}) -%}
  {%- endfor -%}
  {{ found }}

__switch_qos_switches: >-
  {%- set switches = [] -%}
  {%- for name in __switch_qos_names -%}
    {%- set own, options = hostvars[name], {'name': name, 'backup_dir': __switch_qos_build_dir ~ '/switches'} -%}
    {%- set noted = own.__switch_qos_noted | default({}) -%}
    {%- for option, names in (__switch_qos_sources | combine(__switch_qos_login_sources)).items() -%}
      {%- for each in names | reverse if each in noted or each in own -%}
        {%- set _ = options.update({option: noted[each] if each in noted else own[each]}) -%}
      {%- endfor -%}
    {%- endfor -%}
    {%- set proxy = own.ansible_paramiko_proxy_command | default(own.ansible_libssh_proxy_command | default('')) -%}
    {%- set _ = options.update({
          'allow': [options.allow | default([]), shorttail_also_allow | default([])],
          'ssh_args': [own.ansible_ssh_common_args | default(''), own.ansible_ssh_extra_args | default(''),
                       ('-oProxyCommand=' ~ proxy) | quote if proxy else ''] | join(' ')}) -%}
    {%- set _ = options.update({'intent': options.intent | from_yaml}) if options.intent | default({}) is string else none -%}
    {%- set _ = switches.append(options) -%}
  {%- endfor -%}
  {{ switches }}

__switch_qos_node_intents: >-
  {%- set found = [] -%}
  {%- for own in groups.gpu_nodes | default([]) | map('extract', hostvars) -%}
    {%- set given = own.shorttail_settings.fabric_qos | default(own.fabric_qos | default({})) or {} -%}
    {%- set given = given | from_yaml if given is string else given -%}
    {%- set _ = found.append(given) if given not in found else none -%}
  {%- endfor -%}
  {{ found }}

__switch_qos_play_nodes: "{{ ansible_play_hosts if __switch_qos_is_on_nodes else [] }}"
__switch_qos_nodes: >-
  {%- set found = {} -%}
  {%- for own in __switch_qos_play_nodes | map('extract', hostvars) -%}
    {%- set _ = found.update({own.inventory_hostname: {
          'hostname': own.__switch_qos_announced.hostname,
          'ports': own.__switch_qos_announced.ports,
          'spared': own.shorttail_plan.qos.is_busy}}) -%}
  {%- endfor -%}
  {{ found }}
