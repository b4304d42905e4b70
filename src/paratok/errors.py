"""The errors that users can put right. The commands print these as one line, without a traceback."""

import re

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names it and says why."""


class AudioError(InputError):
    """A recording cannot be read."""


class UnreachableError(AudioError):
    """A recording is absent or out of reach, as on a drive that is unplugged. It may be sound all the same."""


class AudioWarning(UserWarning):
    """Some sound was not read, though the work went on. The commands print these as one line."""


class LostAudioWarning(AudioWarning):
    """A recording has gaps or damage."""


class NoSpeechError(InputError):
    """A query is readable, but nobody speaks in it."""


def printable(text: object) -> str:
    """`text` on one line, with control characters and a name's undecodable bytes written as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
