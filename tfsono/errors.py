"""The one error that a user can mend."""


class InputError(ValueError):
    """A file, label or argument that tfsono cannot use. The message names it, the cause and the way out."""
