_target_: leaklab.models.architectures.gpt2.Gpt2
layers: 3
heads: 4
width: 192
epochs: 10
batch_size: 8
lr: 0.001
weight_decay: 0.0
