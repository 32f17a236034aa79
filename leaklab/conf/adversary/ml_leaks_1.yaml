ml_leaks_1:
  _target_: leaklab.attacks.membership.ml_leaks_1.MlLeaks1
  probabilities: 3
  attack_epochs: 50
  attack_batch_size: 100 # the paper uses 10
