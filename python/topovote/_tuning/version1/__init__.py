"""Reads and applies the calibrations of version 1 recipes, which `tune` no longer makes."""
