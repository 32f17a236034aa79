defaults:
  - mlp
  - _self_

_target_: leaklab.models.architectures.networks.MlpRegressor
activation: relu
epochs: 300
batch_size: 32
