---
__release: "{{ shorttail_plan.releases[release_name] }}"
__release_work: "{{ shorttail_plan.work_dir }}/{{ __release.name }}/{{ __release.key }}"
__release_build: "{{ __release_builds.by_key[__release.key] }}"
