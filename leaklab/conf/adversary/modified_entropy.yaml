modified_entropy:
  _target_: leaklab.attacks.membership.modified_entropy.ModifiedEntropy
