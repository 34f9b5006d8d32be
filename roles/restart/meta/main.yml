---
galaxy_info:
  author: The Shorttail maintainers
  description: Put the installed drivers into use, by a reboot or a reload where that is allowed
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
