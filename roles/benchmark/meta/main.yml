---
galaxy_info:
  author: The Shorttail maintainers
  description: Install the benchmark suite, and run it
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
