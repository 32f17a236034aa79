mahloujifar:
  _target_: leaklab.attacks.property.mahloujifar.Mahloujifar
  queries: 1000
  ensemble: 100
  shadows: 500
