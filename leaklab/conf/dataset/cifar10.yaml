_target_: leaklab.data.named.cifar.Cifar10
path: null
