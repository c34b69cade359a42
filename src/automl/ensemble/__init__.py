"""Out-of-fold predictions become one prediction, and an estimate of how good it is."""
