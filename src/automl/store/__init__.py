"""The study folder and the model format."""
