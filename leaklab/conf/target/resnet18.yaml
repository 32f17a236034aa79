_target_: leaklab.models.architectures.resnet.ResNet18
width: 64
norm: batch # or group, for dp_sgd
epochs: 10
batch_size: 64
lr: 0.001
weight_decay: 1.0e-4
stack_size: null
