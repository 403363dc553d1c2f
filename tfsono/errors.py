"""The one error that a user can mend."""


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, so that a file's name cannot drive a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


class InputError(ValueError):
    """A file, label or argument that tfsono cannot use. The message names it, the cause and the way out.

    Each argument is one line of the message. Control characters in it are spelt out.
    """

    def __str__(self) -> str:
        return "\n  ".join(printable(str(line)) for line in self.args)
