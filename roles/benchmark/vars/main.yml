---
__benchmark_wishes:
  preset: "{{ benchmark_preset }}"
  model: "{{ benchmark_model }}"
  data: "{{ benchmark_data }}"
  weights: "{{ benchmark_weights }}"
  batch_size: "{{ benchmark_batch_size }}"
  epochs: "{{ benchmark_epochs }}"
  steps: "{{ benchmark_steps }}"
  bucket_mb: "{{ benchmark_bucket_mb }}"
  target_loss: "{{ benchmark_target_loss }}"
  target_accuracy: "{{ benchmark_target_accuracy }}"
  sizes: "{{ benchmark_sizes }}"
  schemes: "{{ benchmark_schemes }}"
  tails: "{{ benchmark_tails }}"
  repeats: "{{ benchmark_repeats }}"
  hours: "{{ benchmark_hours }}"
__benchmark_nodes: >-
  {%- set nodes = [] -%}
  {%- for name in ansible_play_hosts -%}
    {%- set own = hostvars[name].shorttail_plan -%}
    {%- set _ = nodes.append({'name': name, 'address': own.address, 'consents': own.consents, 'trains_on_gpus': own.trains_on_gpus,
                              'line_gbps': own.line_gbps, 'cores': own.cores, 'stand_in': own.stand_in}) -%}
  {%- endfor -%}
  {{ nodes }}
# How this machine reaches a model hub, without its token.
__benchmark_hub: >-
  {%- set found = {} -%}
  {%- for name in ['HF_ENDPOINT', 'HF_HUB_OFFLINE', 'HF_HUB_DISABLE_XET', 'HF_HUB_DOWNLOAD_TIMEOUT', 'HF_HUB_ETAG_TIMEOUT']
        if lookup('ansible.builtin.env', name) -%}
    {%- set _ = found.update({name: lookup('ansible.builtin.env', name)}) -%}
  {%- endfor -%}
  {{ found }}
__benchmark_archive: "{{ shorttail_controller.cache }}/benchmark-{{ shorttail_plan.releases.benchmark.key }}.tar"
