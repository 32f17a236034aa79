_target_: leaklab.data.cifar.Cifar10Animals
path: null
