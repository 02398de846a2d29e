"""One module per command. They import heavy libraries only when they run."""
