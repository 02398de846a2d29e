"""Users' text, made fit to show."""


def printable(text: str) -> str:
    """One line, in which a file name cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
