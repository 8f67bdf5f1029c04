"""The reference mixer."""
