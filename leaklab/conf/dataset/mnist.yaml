_target_: leaklab.data.named.mnist.Mnist
path: null
