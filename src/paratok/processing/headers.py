"""The few facts of a file's own header that FFmpeg keeps to itself."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

Read: TypeAlias = Callable[[int, int], bytes]  # from a place, that many bytes

SLACK = 64  # bytes: some writers count their header twice, and some pad the end
OGG_PAGE_LIMIT = 65307  # bytes
TAGS = re.compile(rb"ID3[\x02-\x04]\0|APETAGEX|^\0?TAG|LYRICSBEGIN")


class DataChunk(NamedTuple):
    """The samples of a WAV or AIFF file."""

    field: int  # where their length is stated
    stated: int  # bytes; 0 if unknown
    present: int  # bytes up to the file's end
    is_outgrown: bool  # as when a recorder stops before it has updated the length
    true_length: bytes  # for the field


def data_chunk(read: Read, size: int) -> DataChunk | None:
    kind = read(0, 4)
    if kind not in (b"RIFF", b"RF64", b"FORM"):
        return None
    order: Literal["big", "little"] = "big" if kind == b"FORM" else "little"
    start = 20
    while (header := read(start - 8, 8))[:4] not in (b"data", b"SSND"):
        if not _is_chunk(header, size - start, order):
            return None
        start += 8 + (int.from_bytes(header[4:], order) + 1 & ~1)
    field, width = (28, 8) if kind == b"RF64" else (start - 4, 4)
    stated, present = int.from_bytes(read(field, width), order), size - start
    # A program that writes to a pipe cannot go back, and leaves 0 or a length just short of 2 or 4 GiB.
    if stated > present and (stated % 2**31 >= 2**31 - 2**17 or stated == 2**31):
        stated = 0
    follows = read(start + stated, 9) if 0 < stated < present - SLACK else b"TAG"
    is_outgrown = not (TAGS.search(follows) or any(_is_chunk(follows[i:], present - stated, order) for i in (0, 1)))
    return DataChunk(field, stated, present, is_outgrown, min(present, 256**width - 1).to_bytes(width, order))


def _is_chunk(header: bytes, room: int, order: Literal["big", "little"]) -> bool:
    return bool(re.match(rb"[ -~]{4}", header)) and int.from_bytes(header[4:8], order) <= room + SLACK


def id3_size(head: bytes) -> int:
    """Of the tag that starts with these ten bytes, or 0."""
    if not re.match(rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}", head, re.DOTALL):
        return 0
    return (20 if head[5] & 16 else 10) + sum(byte << 7 * (3 - place) for place, byte in enumerate(head[6:10]))


def xing_counts(read: Read) -> tuple[int, int] | None:
    """The frames and the bytes of an MP3, if its first frame counts them."""
    found = re.match(rb"\0*\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f](.{4})(.{4})", read(0, 4096), re.DOTALL)
    return (int.from_bytes(found[1]), int.from_bytes(found[2])) if found else None


def ogg_page_size(page: bytes) -> int:
    """A page has 27 bytes, of which the last counts its segments, then their lengths, then them."""
    return 27 + sum(page[26 : 27 + sum(page[26:27])])


def ogg_audio_start(read: Read) -> int:
    """Where the pages of headers end. They have no time."""
    place = 0
    while re.match(rb"OggS\0.(\0{8}|\xff{8})", page := read(place, 27 + 255), re.DOTALL):
        place += ogg_page_size(page)
    return place


def stated_size(read: Read, size: int) -> int:
    """The least number of bytes that the file should have; 0 if it does not say."""
    if chunk := data_chunk(read, size):
        return size - chunk.present + chunk.stated
    match (head := read(0, 24))[:4]:
        case b"riff":  # Wave64. From a pipe, its size is the largest number that fits.
            return int.from_bytes(head[16:22], "little") if head[22:24] == b"\0\0" else 0
        case b".snd":
            return int.from_bytes(head[8:12], signed=True)
        case b"caff":  # A chunk of length -1 is a live recording's.
            end = 8
            while end + 12 <= size and (length := int.from_bytes(read(end + 4, 8), signed=True)) >= 0:
                end += 12 + length
            return end
        case b"OggS":
            tail = read(max(size - OGG_PAGE_LIMIT, 0), OGG_PAGE_LIMIT)
            page = tail[tail.rfind(b"OggS\0") :]
            return size - len(page) + ogg_page_size(page)
    return (xing_counts(read) or (0, 0))[1]
