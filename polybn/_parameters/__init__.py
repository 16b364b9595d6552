"""The parameters of a fixed network."""
