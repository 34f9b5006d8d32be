---
argument_specs:
  main:
    short_description: Install the benchmark suite, beside the PyTorch that is there
    examples: |
      - name: Compare OptiReduce with Gloo, briefly
        hosts: gpu_nodes
        gather_facts: false
        become: true
        vars:
          benchmark_sizes: 1MB
          benchmark_schemes: gloo-ring,optireduce
          benchmark_tails: none
          benchmark_repeats: 1
          benchmark_steps: 9
        tasks:
          - name: Install the suite, plan and run
            ansible.builtin.include_role:
              name: shorttail.cluster.benchmark
              tasks_from: "{{ step }}"
            loop: [main, plan, run]
            loop_control:
              loop_var: step
    options: &options
      benchmark_preset:
        description: C(small), C(large) or C(distilgpt2). It fills in whatever is left empty below.
        type: raw
        default: small
      benchmark_model:
        description: C(mini-gpt2), C(distilgpt2), C(vgg19), C(bert), C(roberta), C(bart), C(gpt2) or C(none).
        type: raw
        default: ""
      benchmark_data:
        description: The data set's folder. One on the controller is copied out; otherwise it is a full path on the nodes.
        type: raw
        default: ""
      benchmark_weights:
        description: Other weights for the model, as a name on the model hub or a folder.
        type: raw
        default: ""
      benchmark_batch_size:
        description: Examples in a step, on each rank.
        type: raw
        default: ""
      benchmark_epochs:
        description: Passes over the data set.
        type: raw
        default: ""
      benchmark_steps:
        description: Steps in a run, in place of epochs.
        type: raw
        default: ""
      benchmark_bucket_mb:
        description: DDP's bucket, in MiB. By default, 25.
        type: raw
        default: ""
      benchmark_target_loss:
        description: A run ends at this held-out loss.
        type: raw
        default: ""
      benchmark_target_accuracy:
        description: A run ends at this held-out accuracy, such as C(0.8) or C(80%).
        type: raw
        default: ""
      benchmark_sizes:
        description: The sweep's sizes, such as C(25MB), or C(none).
        type: raw
        default: ""
      benchmark_schemes:
        description: The schemes to compare. By default, those that the nodes can run.
        type: raw
        default: ""
      benchmark_tails:
        description: The values of p99/p50 to make with background traffic, or C(none).
        type: raw
        default: ""
      benchmark_repeats:
        description: Runs of each scheme.
        type: raw
        default: ""
      benchmark_hours:
        description: The time limit. By default, 24.
        type: raw
        default: ""
  plan:
    short_description: Refuse a benchmark that cannot run
    options: *options
  run:
    short_description: Run the benchmark that was planned, and report
    options: {}
