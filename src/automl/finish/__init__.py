"""After the search: the members are refitted, and become a model and its files."""
