"""torch modules and LightningModules, and shadows that train like them."""
