shokri:
  _target_: leaklab.attacks.membership.ml_leaks.shokri.Shokri
  shadows: 10
  attack_hidden: []
  attack_epochs: 50
  attack_batch_size: 100
