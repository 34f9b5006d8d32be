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
        description: >-
          The set of defaults to start from, which is C(small), C(large) or C(distilgpt2). It supplies each of the variables below
          that you leave empty.
        type: raw
        default: small
      benchmark_model:
        description: >-
          The model to train, which is C(mini-gpt2), C(distilgpt2), C(vgg19), C(bert), C(roberta), C(bart) or C(gpt2). With
          C(none), nothing is trained.
        type: raw
        default: ""
      benchmark_data:
        description: >-
          The folder that holds the data set. If it is on the controller, it is copied to the nodes. Otherwise it must be a full
          path on the nodes.
        type: raw
        default: ""
      benchmark_weights:
        description: Weights to use in place of the model's usual ones, as a name on Hugging Face or as a folder.
        type: raw
        default: ""
      benchmark_batch_size:
        description: The number of examples in a step, on each rank.
        type: raw
        default: ""
      benchmark_epochs:
        description: The number of passes over the data set.
        type: raw
        default: ""
      benchmark_steps:
        description: The number of steps in a training run, if you would rather count steps than epochs.
        type: raw
        default: ""
      benchmark_bucket_mb:
        description: The size of DDP's gradient buckets in MiB. The default is 25.
        type: raw
        default: ""
      benchmark_target_loss:
        description: A training run ends when its loss on held-out data falls to this value.
        type: raw
        default: ""
      benchmark_target_accuracy:
        description: A training run ends when its accuracy on held-out data reaches this value, such as C(0.8) or C(80%).
        type: raw
        default: ""
      benchmark_sizes:
        description: The tensor sizes for the all-reduce sweep, such as C(25MB). With C(none), there is no sweep.
        type: raw
        default: ""
      benchmark_schemes:
        description: >-
          The all-reduce implementations to compare, such as C(gloo-ring,optireduce). By default, the preset's, as far as the
          nodes can run them.
        type: raw
        default: ""
      benchmark_tails:
        description: >-
          The ratios of p99 to p50 latency to create with background traffic, such as C(3). With C(none), there is no background
          traffic.
        type: raw
        default: ""
      benchmark_repeats:
        description: How many times each scheme is run.
        type: raw
        default: ""
      benchmark_hours:
        description: The benchmark's time limit in hours. The default is 24.
        type: raw
        default: ""
  plan:
    short_description: Refuse a benchmark that cannot run
    options: *options
  run:
    short_description: Run the benchmark that was planned, and report
    options: {}
