---
galaxy_info:
  author: The Shorttail maintainers
  description: The patched Gloo with the OptiReduce runtime, and its settings
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
