---
argument_specs:
  main:
    short_description: NVIDIA's driver, GPUDirect RDMA, the CUDA toolkit and cuDNN
    options:
      shorttail_plan:
        description: This host's plan, from the preflight role. Without it, this role plans by itself.
        type: dict
