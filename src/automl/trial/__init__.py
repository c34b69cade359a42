"""A recipe, which is one point of the search space, and its fit on one fold."""
