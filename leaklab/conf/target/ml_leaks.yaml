# The paper's choice: cnn for images, and otherwise mlp.
defaults:
  - cnn
  - _self_

_target_: leaklab.models.architectures.networks.Network
