"""Times as people read and write them: 1:02:03.45."""


def to_clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"


def from_clock(time: str) -> float:
    """The hours and minutes may be left out."""
    return sum(float(part) * 60**place for place, part in enumerate(reversed(time.split(":"))))
