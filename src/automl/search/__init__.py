"""The joint search: its space, its sampler and pruner, and the loop that spends the budget."""
