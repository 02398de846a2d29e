"""The votes: their options, the table of methods, and how each runs in memory or in chunks."""
