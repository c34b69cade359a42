"""Files and frames become typed columns; a Schema replays those decisions on new rows."""
