"""Every feature on every kind of input, to find the slowest cell."""
