import numpy as np
import pytest

from paratok.corpora.utterances import Utterance
from paratok.evaluation.data.queries import Concordance, Detection, Query


def utterance(speaker, *words):
    """A word each second, lasting half of it. "write/rite" is a word and its phones."""
    times = {"words": [], "phones": []}
    for start, word in enumerate(words):
        times["words"].append({"word": word.split("/")[0], "start": start, "end": start + 0.5})
        times["phones"].append({"phone": word.split("/")[-1], "start": start, "end": start + 0.5})
    return Utterance(speaker, speaker, " ".join(words), len(words), None, lambda: np.zeros(1), lambda: times)


OWN = utterance("ann", "knight/nite")
OTHER = utterance("bob", "Knight,/nite", "night/nite", "knights", "castle", "knight/nite")


@pytest.mark.parametrize(
    ("places", "tolerance", "expected"),
    [
        ([(OTHER, 0.2), (OTHER, 3.2), (OTHER, 4.2)], 0.1, [True, False, True]),
        ([(OTHER, 0.2), (OTHER, 0.3)], 0.1, [True, False]),  # one hit an occurrence
        ([(OWN, 0.2), (OTHER, 1.2), (OTHER, 2.2)], 0.1, []),  # own voice, homophone, longer form
        ([(OTHER, 3.6)], 0.1, [False]),
        ([(OTHER, 3.6)], 0.5, [True]),
    ],
)
def test_verdicts(places, tolerance, expected):
    hits = [Detection(where, middle - 0.2, middle + 0.2, -rank) for rank, (where, middle) in enumerate(places)]
    ranking = Concordance([OWN, OTHER]).judge(Query("knight", "ann", OWN), reversed(hits), tolerance)
    assert (ranking.correct.tolist(), ranking.relevant, ranking.seconds) == (expected, 2, 5)
