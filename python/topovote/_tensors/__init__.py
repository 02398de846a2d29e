"""Arrays of PyTorch, CuPy and JAX to NumPy arrays, and back. None of these is imported here."""
