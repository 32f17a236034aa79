defaults:
  - mlp
  - _self_

_target_: leaklab.models.architectures.Cnn
filters: 32
