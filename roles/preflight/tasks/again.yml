---
- name: Read and plan again
  vars:
    preflight_parts: "{{ __preflight_earlier.parts }}"
    preflight_purpose: "{{ __preflight_earlier.purpose }}"
    __preflight_refusal: "What is installed stays, but the run cannot go on, because of the conflicts in this plan:"
  block:
    - name: Keep what the run is for
      ansible.builtin.set_fact:
        __preflight_earlier: "{{ shorttail_controller }}"
      no_log: "{{ __preflight_no_log }}"

    - name: Discover
      ansible.builtin.import_tasks: discover.yml

    - name: Plan
      ansible.builtin.import_tasks: plan.yml

    - name: Decide
      ansible.builtin.import_tasks: decide.yml
