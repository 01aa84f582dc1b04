"""An edit as a newcomer would add it."""

from counterprompt.edits.edit import Edit, make_edit


def shout(text: str) -> Edit:
    start, space, last = text.rpartition(" ")
    return make_edit(text, start + space + last.upper())
