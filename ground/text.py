"""Users' text, on its way to a terminal."""

# A file name or a note must not be able to move the cursor or retitle the window.
_CONTROL_CHARACTERS = dict.fromkeys([*range(10), *range(11, 32), *range(127, 160)], "?")


def printable(text: object) -> str:
    return str(text).translate(_CONTROL_CHARACTERS)
