_target_: leaklab.data.cifar.Cifar100
path: null
