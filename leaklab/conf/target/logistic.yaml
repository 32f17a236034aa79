_target_: leaklab.models.architectures.scikit_learn.Logistic
c: 1.0
max_iter: 1000
