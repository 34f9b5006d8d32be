---
galaxy_info:
  author: The Shorttail maintainers
  description: PyTorch compiled against the patched Gloo
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
