"""The exact sums on an NVIDIA GPU. Only `device.py` imports CuPy, and only when a GPU is asked for."""
