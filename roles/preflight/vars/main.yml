---
__preflight_project: "{{ role_path | dirname | dirname }}"
__preflight_bundle: "{{ shorttail_bundle | expanduser | realpath }}"
__preflight_uses_bundle: "{{ shorttail_bundle | length > 0 and preflight_purpose != 'bundle' and preflight_parts | reject('==', 'job') | length > 0 }}"
# Settings and plans may hold a secret, which -v would print unless the callback `redact` is there.
__preflight_no_log: "{{ ansible_verbosity > 0 and not lookup('ansible.builtin.env', 'SHORTTAIL_REDACTS') }}"
__preflight_newline: "\n"
__preflight_wishes:
  ansible_host: "{{ ansible_host | default(inventory_hostname) }}"
  fabric_rails: "{{ fabric_rails }}"
  fabric_rdma: "{{ fabric_rdma or 'off' }}"
  # ALLOW adds to the inventory's consents, and so cannot simply be this variable.
  cluster_allow: "{{ [cluster_allow, shorttail_also_allow | default([])] }}"
  stand_in: "{{ stand_in | bool }}"
  optireduce_datapath: "{{ optireduce_datapath }}"
  optireduce_device: "{{ optireduce_device }}"
  optireduce_device_mac: "{{ optireduce_device_mac }}"
  optireduce_xdp_mode: "{{ optireduce_xdp_mode }}"
  fabric_qos: "{{ fabric_qos | from_yaml if fabric_qos is string else fabric_qos or {} }}"
  fabric_switches_ready: "{{ fabric_switches_ready | bool }}"
  has_switches: "{{ groups.switches | default([]) | length > 0 }}"
  stand_in_note: "{{ stand_in_note }}"
  optireduce_users: "{{ optireduce_users }}"
  optireduce_master_port: "{{ optireduce_master_port | int }}"
  optireduce_pytorch: "{{ optireduce_pytorch }}"
  # Only commas separate these, since a path may hold a space.
  optireduce_pytorch_patches: >-
    {{ (optireduce_pytorch_patches.split(',') if optireduce_pytorch_patches is string else optireduce_pytorch_patches or [])
       | map('string') | map('trim') | select | map('expanduser') | map('realpath') | list }}
  hadamard_gpu: "{{ hadamard_gpu | bool }}"
  hugepages_mib: "{{ hugepages_mib }}"
  optireduce_core: "{{ '' if optireduce_core is none else optireduce_core }}"
  optireduce_device_driver: "{{ optireduce_device_driver }}"
  fabric_mtu: "{{ fabric_mtu | int }}"
  fabric_ports: "{{ fabric_ports | from_yaml if fabric_ports is string else fabric_ports or {} }}"
  mlnx_ofed_stack: "{{ mlnx_ofed_stack }}"
  mlnx_ofed_method: "{{ mlnx_ofed_method }}"
  mlnx_ofed_version: "{{ (mlnx_ofed_version or '') | string | trim }}"
  mlnx_ofed_sha256: "{{ (mlnx_ofed_sha256 or '') | string | trim }}"
  mlnx_ofed_tarball: >-
    {{ (mlnx_ofed_tarball or '') if '://' in (mlnx_ofed_tarball or '://') else mlnx_ofed_tarball | expanduser | realpath }}
  mlnx_ofed_update_firmware: "{{ mlnx_ofed_update_firmware | bool }}"
  mlnx_ofed_firmware: "{{ mlnx_ofed_firmware | from_yaml if mlnx_ofed_firmware is string else mlnx_ofed_firmware or {} }}"
  cuda_gpus: "{{ cuda_gpus or 'off' }}"
  cuda_gpudirect: "{{ cuda_gpudirect or 'off' }}"
  cuda_driver_modules: "{{ cuda_driver_modules }}"
  cuda_driver_source: "{{ cuda_driver_source }}"
  cuda_toolkit_source: "{{ cuda_toolkit_source }}"
  cuda_cudnn: "{{ cuda_cudnn | bool }}"
  cuda_driver_version: "{{ (cuda_driver_version or '') | string | trim }}"
  cuda_toolkit_version: "{{ (cuda_toolkit_version or '') | string | trim }}"
  cuda_cudnn_version: "{{ (cuda_cudnn_version or '') | string | trim }}"
  conda_dir: "{{ (conda_dir or '') | string | trim }}"
  original: "{{ __preflight_original }}"
  shorttail_lock_timeout: "{{ shorttail_lock_timeout | int }}"
  dpdk_extra_drivers: "{{ dpdk_extra_drivers }}"
  shorttail_prefix: "{{ shorttail_prefix }}"
  shorttail_work_dir: "{{ shorttail_work_dir }}"

# The OptiReduce authors' variables. Some are made from facts that are not gathered here, so only their names are read.
__preflight_original: >-
  {%- set found = {} -%}
  {%- for name in query('ansible.builtin.varnames', '^(ofed|nvidia|cuda|cudnn|python|dpdk)_version$') -%}
    {%- set _ = found.update({name: lookup('ansible.builtin.vars', name)}) -%}
  {%- endfor -%}
  {%- for name in query('ansible.builtin.varnames',
                        '^(cuda_keyring_deb|conda_(version|installer|url)|os_(distro|version|version_short|arch))$') -%}
    {%- set _ = found.update({name: none}) -%}
  {%- endfor -%}
  {{ found }}

# A host outside the limit is not in the play, so its reading is made from its inventory variables.
# One that has dropped out of the run keeps its place in the cluster, as those do.
__preflight_readings: >-
  {%- set outside = dict(__preflight_outside.results | default([]) | map(attribute='item')
                         | zip(__preflight_outside.results | default([]))) -%}
  {%- set taking_part = dict(ansible_play_hosts | zip(ansible_play_hosts)) -%}
  {%- set readings = [] -%}
  {%- for name in groups.gpu_nodes -%}
    {%- set own = hostvars[name] -%}
    {%- set result = outside[name] if name in outside else own.__preflight_reading | default({}) -%}
    {%- set _ = readings.append({
          'name': name,
          'selected': name in taking_part,
          'facts': result.node | default(none),
          'error': [result.msg | default(''), result.module_stderr | default('')] | join('\n'),
          'rehearsal': own.__preflight_rehearsal.outcomes | default({}),
          'wishes': own.shorttail_settings if own.shorttail_settings is defined else {
            'ansible_host': own.ansible_host | default(name),
            'fabric_rails': own.fabric_rails | default([]),
            'fabric_ports': own.fabric_ports | from_yaml if own.fabric_ports | default({}) is string else own.fabric_ports | default({}),
            'fabric_qos': own.fabric_qos | from_yaml if own.fabric_qos | default({}) is string else own.fabric_qos | default({}),
            'cuda_gpus': own.cuda_gpus | default('auto') or 'off',
            'optireduce_datapath': own.optireduce_datapath | default('auto'),
            'optireduce_pytorch': own.optireduce_pytorch | default('stock'),
            'optireduce_device': own.optireduce_device | default(''),
            'optireduce_device_mac': own.optireduce_device_mac | default(''),
          }}) -%}
  {%- endfor -%}
  {{ readings }}

__preflight_variables: >-
  {%- set found = {} -%}
  {%- for host in ansible_play_hosts + groups.switches | default([]) -%}
    {%- for name in hostvars[host] if not name.startswith(('ansible_', '_')) -%}
      {%- set _ = found.setdefault(name, []).append(host) -%}
    {%- endfor -%}
  {%- endfor -%}
  {{ found }}
