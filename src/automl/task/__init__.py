"""What is to be predicted, how it is scored, and on which folds."""
