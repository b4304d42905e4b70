import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paratok.phonetics.text import normalise


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lord, but I\u2019m GLAD -- to see you!", "lord but i'm glad to see you"),
        ("'Tis a well-known  `fact'.", "tis a well known fact"),
        ("Mr. Smith & Dr. No", "mister smith and doctor no"),
        ("0, 7, 13, 40, 42, 100, 305", "zero seven thirteen forty forty two one hundred three hundred five"),
        ("1,250,000 and 3.14", "one million two hundred fifty thousand and three point one four"),
        (
            "1984 1905 1900 2005 2024",
            "nineteen eighty four nineteen oh five nineteen hundred two thousand five twenty twenty four",
        ),
        ("1st 2nd 12th 20th 23rd 100th", "first second twelfth twentieth twenty third one hundredth"),
        ("the 1990s, 007", "the nineteen nineties zero zero seven"),
        ("$1 or £1500, 5%", "one dollar or one thousand five hundred pounds five percent"),
        ("at 3:05 or 10:00", "at three oh five or ten o'clock"),
        ("so [laughs] it <unk> goes {NOISE}", "so it goes"),
        ("Cafe\u0301 STRASSE Straße co\u00adop", "café strasse strasse coop"),
        ("नमस्ते, दुनिया। 你好。", "नमस्ते दुनिया 你好"),
        ("salt&nbsp;&amp; pepper \u2764\ufe0f", "salt and pepper"),
        ("...", ""),
    ],
)
def test_normalise(text, expected):
    assert normalise(text) == expected


@settings(derandomize=True, deadline=None)
@given(st.text("aZé 019.,:'-$%sth[]<>\u2019\t"))
def test_normalising_again_changes_nothing(text):
    assert normalise(normalise(text)) == normalise(text)
