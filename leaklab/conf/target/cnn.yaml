_target_: leaklab.models.architectures.Cnn
filters: 32
hidden: 128
epochs: 50
batch_size: 100
lr: 0.001
weight_decay: 2.0e-7
stack_size: null
