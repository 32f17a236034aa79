# Any of these that cannot run is skipped and listed.
defaults:
  - loss
  - lira
  - rmia
  - meta
