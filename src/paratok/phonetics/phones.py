"""The phone set of all languages: ARPAbet, and three sounds that English lacks.

It is coarse on purpose. Length, tone, aspiration and palatalisation are dropped, and other languages use seven
vowels, since a distinction that the model cannot hear reliably would give one word different tokens.
"""

import re
import unicodedata
from itertools import groupby

from paratok.errors import InputError

# Each phone, and the sounds of the IPA that count as it.
SOUNDS = {
    "AA": "a ɑ ɐ ɶ", "AE": "æ", "EH": "e ɛ", "IY": "i ɪ", "AO": "o ɔ ɒ", "UW": "u ʊ", "UX": "y ʏ ø œ",
    "AH": "ə ʌ ɜ ɞ ɘ ɵ ɤ", "IH": "ɨ ɯ ʉ ᵻ", "ER": "ɚ ɝ",
    "P": "p", "B": "b ɓ β ʙ", "T": "t ʈ", "D": "d ɖ ɗ", "K": "k q c", "G": "g ɡ ɢ ɠ ɣ ɰ",
    "CH": "tʃ tɕ tʂ ʈʂ ʧ ʨ", "JH": "dʒ dʑ dʐ ɖʐ ɟ ʄ ʤ ʥ", "T S": "ʦ", "D Z": "ʣ",
    "F": "f ɸ", "V": "v ʋ ⱱ", "TH": "θ", "DH": "ð", "S": "s", "Z": "z", "SH": "ʃ ʂ ɕ ɬ ɧ", "ZH": "ʒ ʐ ʑ ɮ",
    "X": "x χ ç ʁ", "HH": "h ħ ɦ", "M": "m ɱ", "N": "n ɳ", "N Y": "ɲ", "NG": "ŋ ɴ",
    "L": "l ɫ ɭ ʎ ʟ", "R": "ɹ ɻ", "DX": "r ɾ ɽ ʀ ɺ", "Y": "j ʝ ɥ", "W": "w ʍ",
    "": "ʔ ʕ",  # often unsaid, or heard only as a change of voice in the next vowel
}  # fmt: skip
PHONES_OF = {
    unicodedata.normalize("NFD", sound): phones.split() for phones, sounds in SOUNDS.items() for sound in sounds.split()
}
NEAREST_ENGLISH = {"DX": "R", "X": "HH", "UX": "UW"}  # for a model that has heard only English
LOOK_ALIKES = str.maketrans("εωαγφ", "ɛɔɑɣɸ")  # Greek letters, which orthographies and typists use in their place
_SOUND = re.compile("|".join(sorted(PHONES_OF, key=len, reverse=True)) + r"|\S")
_MARKS = ("Mn", "Lm", "Sk", "Nd", "No", "Po", "Pd", "Pc")  # diacritics, stress, tone, length and syllable breaks


def from_ipa(ipa: str) -> list[str]:
    """The phones of one word. A long or doubled sound is one phone."""
    phones, letters = [], unicodedata.normalize("NFD", ipa).translate(LOOK_ALIKES)
    for sound in _SOUND.findall(re.sub("[\u035c\u0361]", "", letters)):  # without tie bars
        if sound not in PHONES_OF and unicodedata.category(sound) not in _MARKS:
            raise InputError(f"{sound!r} in {ipa!r} is not a sound of the IPA that the models know")
        phones += PHONES_OF.get(sound, [])
    return [phone for phone, _ in groupby(phones)]
