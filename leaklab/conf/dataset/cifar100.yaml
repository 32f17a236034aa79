_target_: leaklab.data.named.cifar.Cifar100
path: null
