"""The errors that a user can put right."""


class InputError(Exception):
    """Bad input. The message names the file, the cause and the fix; commands exit with status 2."""
