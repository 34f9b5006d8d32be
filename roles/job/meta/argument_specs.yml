---
argument_specs:
  main:
    short_description: Run one torchrun job across the nodes
    examples: |
      - name: Run train.py on every node
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.job
            job_script: train.py
    options:
      job_script:
        description: The training script, on the controller. It is copied to every node.
        type: str
        default: ""
      job_arguments:
        description: The script's arguments.
        type: list
        elements: str
        default: []
      job_files:
        description: Further files and folders on the controller, which are put beside the script.
        type: list
        elements: str
        default: []
      job_torchrun_options:
        description: Options for torchrun. With GPUs, there is by default a rank for each.
        type: list
        elements: str
        default: []
      job_environment:
        description: Variables for the job.
        type: dict
        default: {}
      job_also_environment:
        description: More variables for one job, which win over those. C(make run) puts its own C(GLOO_) and C(OPTIREDUCE_) variables here.
        type: dict
        default: {}
      job_timeout:
        description: Seconds after which the job is ended. With 0, it is not.
        type: int
        default: 0
  run:
    short_description: Run a job that another role has put together
    options:
      job_spec:
        description: Its C(paths), C(texts), C(check), C(arguments), C(environment), C(limit) and C(keeps_nothing).
        type: dict
        required: true
