rmia:
  _target_: leaklab.attacks.membership.rmia.Rmia
  mode: online # or offline
  temperature: 2.0
  gamma: 1.0
  a: null # tuned on the shadows
