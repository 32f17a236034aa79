top_k:
  _target_: leaklab.defenses.top_k.TopK
  k: 3
