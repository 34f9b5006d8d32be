---
galaxy_info:
  author: The Shorttail maintainers
  description: DPDK with the mlx5 and AF_XDP drivers
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
