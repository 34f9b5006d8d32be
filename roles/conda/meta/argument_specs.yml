---
argument_specs:
  main:
    short_description: The conda environment with PyTorch
    examples: |
      - name: Install Python and PyTorch
        hosts: gpu_nodes
        gather_facts: false
        become: true
        roles:
          - role: shorttail.cluster.conda
    options:
      conda_channel:
        description: The URL of a mirror of conda-forge. By default, the mirror that the node is configured with is used.
        type: str
        default: ""
  locked:
    short_description: One of the plan's locked environments
    options:
      conda_release:
        description: Its name among the plan's releases.
        type: str
        choices: [conda, cuda, models]
        required: true
  tools:
    short_description: A build's locked compiler and libraries, in its own directory
    options:
      conda_tools_directory:
        description: The build's directory on the node.
        type: str
        required: true
      conda_tools_lock:
        description: The lock file, by its path in the project.
        type: str
        required: true
