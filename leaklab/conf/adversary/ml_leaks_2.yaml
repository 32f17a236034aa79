ml_leaks_2:
  _target_: leaklab.attacks.membership.ml_leaks.adversary_2.MlLeaks2
  dataset:
    name: baskets # synthetic, so that the default runs offline
    path: null
  shadow: ml_leaks
  max_members: 10520
  probabilities: 3
  attack_hidden: [64]
  attack_epochs: 50
  attack_batch_size: 100 # the paper uses 10
