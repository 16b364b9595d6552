"""The public functions: signatures, docstrings and validation. The algorithms are in the packages below."""
