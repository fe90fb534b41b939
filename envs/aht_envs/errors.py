"""The one error that marks a user's mistake."""


class UserError(ValueError):
    """Bad input. The message names the cause; the command line prints it and exits with 2."""
