# One job array. A job that runs out of time is requeued, and goes on from the cache.
defaults:
  - submitit_slurm
  - _self_

cpus_per_task: 4
mem_gb: 16
timeout_min: 120
max_num_timeout: 5
array_parallelism: 64
