defaults:
  - purchase
  - _self_

classes: 10
