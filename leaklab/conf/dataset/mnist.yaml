_target_: leaklab.data.mnist.Mnist
path: null
