---
__release: "{{ shorttail_plan.releases[release_name] }}"
__release_work: "{{ shorttail_plan.work_dir }}/{{ __release.name }}/{{ __release.key }}"
__release_builder: "{{ __release_builders[__release.key] }}"
