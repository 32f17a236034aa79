# One job per core, each on one thread.
defaults:
  - joblib
  - _self_

n_jobs: -1
batch_size: 1
