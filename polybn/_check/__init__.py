"""Independent checks of an answer. They share no code with any engine."""
