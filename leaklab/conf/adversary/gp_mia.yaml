gp_mia:
  _target_: leaklab.attacks.membership.gp_mia.attack.GpMia
  mode: audit # or shadow
  families: [common, gradient, ntk]
  known_share: 0.8
  group_size: 1
  judge_auxiliary: false
  references: 500
  parameters: auto # or all, last
  inducing_points: 64
  steps: 150
  memory_mb: 256
