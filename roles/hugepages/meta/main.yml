---
galaxy_info:
  author: The Shorttail maintainers
  description: Hugepages near the NICs, and the limit on locked memory
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
