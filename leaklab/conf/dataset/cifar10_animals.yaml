_target_: leaklab.data.named.cifar.Cifar10Animals
path: null
