defaults:
  - slurm_cpu
  - _self_

gres: gpu:1
mem_gb: 32
array_parallelism: 16
