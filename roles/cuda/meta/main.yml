---
galaxy_info:
  author: The Shorttail maintainers
  description: NVIDIA's driver, GPUDirect RDMA, the CUDA toolkit and cuDNN
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm]
dependencies: []
