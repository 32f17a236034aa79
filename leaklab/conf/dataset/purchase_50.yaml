defaults:
  - purchase
  - _self_

classes: 50
