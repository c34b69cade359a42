"""The reasons: which choices paid, what the model responds to, and what looks wrong in a table."""
