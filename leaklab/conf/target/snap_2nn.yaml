defaults:
  - mlp
  - _self_

hidden: [32, 16]
activation: relu
init: torch
epochs: 20
batch_size: 256
lr: 0.03
weight_decay: 1.0e-4
