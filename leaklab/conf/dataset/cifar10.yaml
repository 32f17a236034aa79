_target_: leaklab.data.cifar.Cifar10
path: null
