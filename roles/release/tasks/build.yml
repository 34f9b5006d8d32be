---
- name: Prepare on the controller
  delegate_to: localhost
  environment: "{{ shorttail_environment | default({}) }}"
  vars:
    ansible_become: false
  block:
    - name: Fetch the pinned source of {{ __release.source_name or release_name }}
      pinned_source:
        name: "{{ __release.source_name }}"
        pin: "{{ __release.source }}"
        cache: "{{ shorttail_controller.cache }}"
        debian_mirror: "{{ shorttail_controller.debian_mirror }}"
      register: __release_fetched
      when: __release.source is not none

    - name: Fetch the pinned submodules of {{ release_name }}
      pinned_source:
        name: "{{ item }}"
        pin: "{{ __release.submodules[item] }}"
        cache: "{{ shorttail_controller.cache }}"
        debian_mirror: "{{ shorttail_controller.debian_mirror }}"
      loop: "{{ __release.submodules | list }}"
      register: __release_submodules

    - name: Pack the sources of {{ release_name }}
      build_cache:
        cache: "{{ shorttail_controller.cache }}"
        project: "{{ shorttail_controller.project }}"
        release: "{{ __release }}"
        pack: true
        source: "{{ __release_fetched.path | default(omit) }}"
        submodules: "{{ __release_submodules.results | default([]) | items2dict(key_name='item', value_name='path') }}"

- name: Install the compiler on the build host
  os_packages:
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
    src: "{{ __release_cached.inputs }}"
    dest: "{{ __release_work }}/inputs.tar"
    mode: "0644"

- name: Install the locked tools of {{ release_name }}
  ansible.builtin.include_role:
    name: conda
    tasks_from: tools
  vars:
    conda_tools_directory: "{{ __release_work }}"
    conda_tools_lock: "{{ __release.tools }}"
  when: __release.tools is not none

# The build has a time limit of its own, which comes before these retries run out.
- name: Compile {{ release_name }}
  source_build:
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
    dest: "{{ __release_cached.incoming }}"
    flat: true

- name: Keep the build of {{ release_name }}
  build_cache:
    cache: "{{ shorttail_controller.cache }}"
    project: "{{ shorttail_controller.project }}"
    release: "{{ __release }}"
    sha256: "{{ __release_built.sha256 }}"
  delegate_to: localhost
  vars:
    ansible_become: false

- name: Note that it is built
  ansible.builtin.set_fact:
    __release_done: "{{ release_name ~ __release.key }}"

- name: Remove this build's directory, and any that failed before
  ansible.builtin.file:
    path: "{{ __release_work | dirname }}"
    state: absent
