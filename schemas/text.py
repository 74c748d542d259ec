"""Users' text, made safe to show."""


def printable(value: object) -> str:
    """One line, with control characters spelled out so that they cannot drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
