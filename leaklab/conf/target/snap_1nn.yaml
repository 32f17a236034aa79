defaults:
  - snap_2nn
  - _self_

hidden: [32] # unconfirmed
