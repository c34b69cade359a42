"""What the user declared, as steps that add columns to raw rows, replayed at predict time."""
