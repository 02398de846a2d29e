"""Runs of many cases, from files to files. Private: the command line is its interface."""
