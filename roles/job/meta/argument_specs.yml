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
        description: The path of the training script on the controller. It is copied to every node.
        type: str
        default: ""
      job_arguments:
        description: The script's arguments.
        type: list
        elements: str
        default: []
      job_files:
        description: Other files and folders on the controller, which are copied to every node beside the script.
        type: list
        elements: str
        default: []
      job_torchrun_options:
        description: Options for torchrun. By default, it starts one rank for each GPU.
        type: list
        elements: str
        default: []
      job_environment:
        description: Environment variables for the job.
        type: dict
        default: {}
      job_also_environment:
        description: >-
          More environment variables for one job, which override C(job_environment). C(make run) uses this to pass on its C(GLOO_)
          and C(OPTIREDUCE_) variables.
        type: dict
        default: {}
      job_timeout:
        description: The job is ended after this many seconds. With 0, it has no time limit.
        type: int
        default: 0
      job_name:
        description: The job that C(make stop) and C(make fetch) are for, as C(JOB) sets it. By default, it is the latest.
        type: str
        default: ""
      job_remove:
        description: The jobs whose folders C(make jobs) removes from the nodes, as C(REMOVE) sets them.
        type: list
        elements: str
        default: []
  run:
    short_description: Run a job that another role has put together
    options:
      job_spec:
        description: Its C(script), C(paths), C(texts), C(check), C(arguments), C(environment), C(limit) and C(keeps_nothing).
        type: dict
        required: true
