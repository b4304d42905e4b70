"""Normalised text: what two transcripts share when the same words were spoken."""

import html
import re
import unicodedata

UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
).split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth"}
CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
SHORT_FORMS = {"mr": "mister", "mrs": "missus", "dr": "doctor", "ok": "okay"}

# Quotes and accents typed for an apostrophe, symbols that are read aloud, and marks that cannot be seen.
CHARACTERS = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'")
    | {"&": " and ", "%": " percent "}
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\ufeff", "")
)
ANNOTATION = re.compile(r"<\S[^<>]*>|\[[^][]*\]|\{[^{}]*\}")
CLOCK = re.compile(r"\b([0-9]{1,2}):([0-5][0-9])\b")
NUMBER = re.compile(r"([$£€])?([0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.([0-9]+))?(?:(st|nd|rd|th|'?s)\b)?")


def normalise(text: str) -> str:
    """Lower-case words with one space between them: no punctuation or [annotations], and numbers spelled out."""
    text = unicodedata.normalize("NFKC", html.unescape(text).translate(CHARACTERS)).casefold()
    text = NUMBER.sub(_number, CLOCK.sub(_clock, ANNOTATION.sub(" ", text)))
    # By category, since \w would drop the vowel signs of Indic scripts.
    text = "".join(char if char == "'" or unicodedata.category(char)[0] in "LMN" else " " for char in text)
    words = (word.strip("'") for word in text.split())
    return " ".join(SHORT_FORMS.get(word, word) for word in words if any(map(str.isalnum, word)))


def cardinal(number: int) -> str:
    if number < 20:
        return UNITS[number]
    if number < 100:
        head, rest = TENS[number // 10 - 2], number % 10
    else:
        scale = next(scale for scale in SCALES if scale <= number)
        head, rest = f"{cardinal(number // scale)} {SCALES[scale]}", number % scale
    return f"{head} {cardinal(rest)}" if rest else head


def _number(match: re.Match[str]) -> str:
    currency, whole, fraction, suffix = match.groups()
    digits = whole.replace(",", "")
    if digits.startswith("0") or len(digits) > 15:
        words = _digits(digits)
    elif re.fullmatch("1[1-9]..|20[1-9].", whole) and not (currency or fraction):  # read as a year
        words = f"{cardinal(int(whole[:2]))} {_pair(whole[2:], 'hundred')}"
    else:
        words = cardinal(int(digits))
    if fraction:
        words += f" point {_digits(fraction)}"
    if currency:
        words += f" {CURRENCIES[currency]}{'' if words == 'one' else 's'}"
    if suffix:
        head, _, last = words.rpartition(" ")
        stem = re.sub("y$", "ie", last)
        words = f"{head} {stem + 's' if suffix.endswith('s') else ORDINALS.get(last, stem.replace('lve', 'lf') + 'th')}"
    return f" {words} "


def _clock(match: re.Match[str]) -> str:
    return f"{cardinal(int(match[1]))} " + _pair(match[2], "o'clock")


def _pair(digits: str, double_zero: str) -> str:
    """The last two digits of a year or of a time of day."""
    return double_zero if digits == "00" else f"{'oh ' if digits < '10' else ''}{cardinal(int(digits))}"


def _digits(digits: str) -> str:
    return " ".join(UNITS[int(digit)] for digit in digits)
