"""Time in a stream without timestamps, such as MP3. FFmpeg counts its frames, and so loses the time of damaged ones."""

from collections.abc import Iterable, Iterator

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paratok.processing.decoding.container import Bytes, demux_all, open_container
from paratok.processing.decoding.headers import TAGS, id3_size, xing_counts

UNSTAMPED = {"aac", "ac3", "amr", "dts", "eac3", "loas", "mp3"}
EVEN = {"ac3", "dts", "eac3"}  # their frames have one size, until the bit rate is switched
NEIGHBOURS = 4  # frames on each side that tell that size
TRAILERS = 4096  # bytes of tags that may follow what a Xing frame counts


def retimed(packets: Iterable[av.Packet], data: Bytes, name: str) -> Iterator[av.Packet]:
    """Each packet with its true time, and none of the tags between joined files. Most files are read only once."""
    missing = missing_frames(data, name) if name == "aac" else None  # its packets' places do not show a hole
    end, shift, size = None, 0, 0
    for packet in packets:
        if packet.size and packet.pts is not None and packet.pos is not None:
            if end is None:
                end, size = packet.pos, packet.size
            if missing is None and (packet.pos != end or not _is_frame(packet, name) or _grew(packet, name, size)):
                missing = missing_frames(data, name)
            end = packet.pos + packet.size
            frames = missing.get(packet.pos, 0) if missing else 0
            shift += frames * (packet.duration or 0)
            if frames < 0 or (name == "amr" and not _is_frame(packet, name)):
                continue
            packet.pts += shift
        yield packet


def missing_frames(data: Bytes, name: str) -> dict[int, int]:
    """By a packet's `pos`, the frames that were lost before it, or -1 if it is part of a tag.

    The bytes of a hole tell its length: exactly at a constant bit rate, and on average at a variable one.
    """
    with open_container(again := Bytes(data.file, data.first)) as container:
        packets = demux_all(container, container.streams.audio[0], again)
        listed = list(_located(packets, data, name))
    if not listed:
        return {}
    keys, places, sizes, is_frame = np.array(listed).T
    slots = np.diff(places, append=places[-1] + sizes[-1])
    is_odd = (is_frame == 0) | (slots != sizes)
    is_tag, ordinary = np.zeros_like(is_odd), slots[~is_odd].mean() if not is_odd.all() else np.inf
    if name in EVEN:  # damage is joined to the frame before it
        ordinary = np.median(sliding_window_view(np.pad(sizes, NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1), axis=1)
        is_frame = sizes < 1.5 * ordinary
        is_odd |= ~is_frame
    for packet in np.flatnonzero(is_odd):
        if not is_tag[packet] and (tag := TAGS.search(content := data.at(places[packet], min(slots[packet], 1 << 16)))):
            end = places[packet] + tag.start() + max(id3_size(content[tag.start() :][:10]), 1)
            is_odd[packet], is_tag[packet + is_frame[packet] : np.searchsorted(places, end)] = False, True
    lost = np.where(is_odd & ~is_tag, slots / ordinary - 1, 0)[:-1]
    if name != "amr":  # there, a hole has too many frames
        lost = lost.clip(0)
    frames, counted_bytes = xing_counts(data.at) or (0, 0)
    if lost.any() and 0 <= data.size - counted_bytes <= TRAILERS and frames > len(places):  # then their sum is known
        lost *= (frames - len(places)) / lost.sum()
    counts = np.where(is_tag, -1, np.diff(np.rint(lost.cumsum()), prepend=[0, 0])).astype(int)
    return dict(zip(keys[counts != 0].tolist(), counts[counts != 0].tolist(), strict=True))


def _grew(packet: av.Packet, name: str, first_size: int) -> bool:
    return name in EVEN and packet.size >= 1.5 * first_size


def _is_frame(packet: av.Packet, name: str) -> bool:
    """In MP3, damage is joined to the frame after it. In AMR, zeros are read as frames."""
    head = int.from_bytes(memoryview(packet)[:3])
    if name == "mp3":
        return head >> 13 == 0x7FF and 0 < head & 0xF0 < 0xF0  # the sync word, and a bit rate
    return name != "amr" or head > 0


def _located(packets: Iterable[av.Packet], data: Bytes, name: str) -> Iterator[tuple[int, int, int, int]]:
    """Each packet's `pos`, its true place, its size, and whether it is a frame."""
    end = 0
    for packet in packets:
        if packet.size and (given := packet.pos) is not None:
            place, head = given, bytes(memoryview(packet)[:32])
            if name == "aac":
                place = end if data.at(end, len(head)) == head else data.find(head, end) or end
            yield given, place, packet.size, _is_frame(packet, name)
            end = place + packet.size
