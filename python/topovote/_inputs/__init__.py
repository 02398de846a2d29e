"""The members of a case, checked, and the one decision on what their values mean."""
