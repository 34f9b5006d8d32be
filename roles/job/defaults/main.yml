---
job_script: ""
job_arguments: []
job_files: []
job_torchrun_options: []
job_environment: {}
job_also_environment: {}
job_timeout: 0
job_name: ""
job_remove: []
