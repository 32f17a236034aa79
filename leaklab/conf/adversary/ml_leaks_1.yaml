ml_leaks_1:
  _target_: leaklab.attacks.membership.ml_leaks.adversary_1.MlLeaks1
  shadows: 1
  shadow: null # the target's recipe; or forest, {hidden: 64}, {name: forest, trees: 50}
  probabilities: 3
  attack_hidden: [64]
  attack_epochs: 50
  attack_batch_size: 100 # the paper uses 10
