"""The error that reaches users as a message in place of a traceback."""


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the cure."""
