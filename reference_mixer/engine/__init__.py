"""The compiled side of the mixer. It works on plain memory that the Python side owns."""
