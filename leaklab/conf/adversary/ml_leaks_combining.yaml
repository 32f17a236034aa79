ml_leaks_combining:
  _target_: leaklab.attacks.membership.ml_leaks.combining.MlLeaksCombining
  types: [mlp, {name: forest, trees: 1000}, logistic]
  probabilities: 3
  attack_hidden: [64]
  attack_epochs: 50
  attack_batch_size: 100 # the paper uses 10
