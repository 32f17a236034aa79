defaults:
  - snap_2nn
  - _self_

hidden: [32, 16, 8] # unconfirmed
