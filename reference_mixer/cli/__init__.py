"""`python -m reference_mixer`: a small player."""
