---
argument_specs:
  main:
    short_description: NVIDIA's driver, GPUDirect RDMA, the CUDA toolkit and cuDNN
    examples: |
      - name: Install a GPU driver of one branch, and the toolkit
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.cuda
            vars:
              cuda_driver_version: "580"
    options: {}
