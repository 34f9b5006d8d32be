---
galaxy_info:
  author: The Shorttail maintainers
  description: Compile once, keep the result on the controller, and install it
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
