---
- name: Fetch and pack the sources of {{ release_name }}
  shorttail.cluster.build_cache:
    state: packed
    name: "{{ release_name }}"
  register: __release_packed

- name: Install the compiler on the build host
  shorttail.cluster.os_packages:
    names: "{{ shorttail_plan.packages.build }}"
    components: "{{ shorttail_plan.packages.components }}"
    lock_timeout: "{{ shorttail_plan.lock_timeout }}"

- name: Make the build directory
  ansible.builtin.file:
    path: "{{ __release_work }}"
    state: directory
    mode: "0755"

- name: Copy the sources of {{ release_name }}
  ansible.builtin.copy:
    src: "{{ __release_packed.inputs }}"
    dest: "{{ __release_work }}/inputs.tar"
    mode: "0644"

- name: Install the locked tools of {{ release_name }}
  ansible.builtin.include_role:
    name: shorttail.cluster.conda
    tasks_from: tools
  vars:
    conda_tools_directory: "{{ __release_work }}"
    conda_tools_lock: "{{ __release.tools }}"
  when: __release.tools is not none

# The build has a time limit of its own, which comes before these retries run out.
- name: Compile {{ release_name }}
  shorttail.cluster.source_build:
    name: "{{ release_name }}"
    directory: "{{ __release_work }}"
    script: "{{ __release.script }}"
    limit: "{{ __release.limit }}"
  register: __release_built
  until: __release_built.done | default(true)
  retries: "{{ __release.limit // 18 }}"
  delay: 0

- name: Bring the build to the controller
  ansible.builtin.fetch:
    src: "{{ __release_built.archive }}"
    dest: "{{ __release_packed.incoming }}"
    flat: true

- name: Keep the build of {{ release_name }}
  shorttail.cluster.build_cache:
    state: kept
    name: "{{ release_name }}"
    sha256: "{{ __release_built.sha256 }}"
  register: __release_kept

- name: Remove this build's directory, and any that failed before
  ansible.builtin.file:
    path: "{{ __release_work | dirname }}"
    state: absent
