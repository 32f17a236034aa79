defaults:
  - mlp
  - _self_

_target_: leaklab.models.architectures.networks.Cnn
filters: 32
