"""Fits the weights of retrieval/matching/calibration.py, and prints them.

    python benchmarks/search_calibration.py MODEL=DATA...

Give several models and channels, on speech with word times that is no test set, and word lists among them (see
search_speech.py). Each archive is also searched in thinned versions, in which many words are absent.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
from search_speech import Speech
from sklearn.linear_model import LogisticRegression

import paratok
from paratok.retrieval.matching import calibration, scoring
from paratok.retrieval.ranking import TokenArchive

SURE = scoring.SURE
TOP = 80  # matches of each search that are fitted
THINNINGS = 1, 6, 40  # every so-manyth recording is kept
# People also search for words that were never said: a search for a rare word counts again without its right matches.
ABSENT, RARE = 1.0, 5
COMMON = 10  # A word that is said more often weighs no more than one said this often.
# The weight of a spoken query's wrong match. With less, under four in five of the cut words' confident hits were right.
WRONG = 1.5
CHOOSING_EXAMPLES = ("sketches", "spoken"), ("sketches", "typed")


def searches(speech, tokenizer, compared):
    """Each query with its archive, and the number of occurrences that there are to find."""
    queries = [query for query in speech.queries if compared != "refined" or query.kind != "marked"]
    for every in THINNINGS:
        kept = [replace(t, ids=t.ids[:0], sketch=t.sketch[:0]) if n % every else t for n, t in enumerate(speech.tokens)]
        archive = TokenArchive(kept, tokenizer.description, None if compared == "tokens" else tokenizer.projection)
        for query in queries[:: 1 if every == 1 else 3]:
            yield archive, query, sum(use.recording % every == 0 for use in speech.targets(query))


def rows(verdicts, targets, key, similarities, *rest):
    """The evidence, the verdict and the weight of each match."""
    verdicts = np.append(verdicts, np.full(len(similarities) - len(verdicts), -1))
    is_final = key not in CHOOSING_EXAMPLES
    weights = np.where((verdicts == 0) & (is_final and key[1] == "spoken"), WRONG, 1)
    versions = [(verdicts < 2, min(1, COMMON / max(targets, 1)))]
    if is_final and 0 < (verdicts == 1).sum() <= RARE:
        versions.append((verdicts < 1, ABSENT))
    for kept, weight in versions:
        columns = calibration.evidence(similarities[kept], *rest), verdicts[kept], weight * weights[kept]
        yield np.column_stack(columns)[verdicts[kept] >= 0]


def fit(corpora, compared):
    """The product ranks, and its last call of `calibrate` gives the evidence."""
    calls, samples = [], defaultdict(list)

    def recorded(similarities, chance, sizes, *key):
        calls.append((key, similarities, chance, sizes))
        return calibration.calibrate(similarities, chance, sizes, *key)

    scoring.calibrate, scoring.SURE = recorded, SURE if compared == "refined" else np.inf
    for tokenizer, speech in corpora:
        for archive, query, targets in searches(speech, tokenizer, compared):
            verdicts = speech.judge(query, archive.search(query.pattern, TOP, 0))
            if len(verdicts) and calls[-1][0][0] == compared:
                samples[calls[-1][0]] += rows(verdicts, targets, *calls[-1])
            calls.clear()
    for key, parts in samples.items():
        table = np.concatenate(parts)
        model = LogisticRegression(alpha=1e-6, fit_intercept=False, solver="newton-cholesky")
        model.fit(table[:, :-2], table[:, -2], table[:, -1])
        calibration.WEIGHTS[key] = tuple(model.coef_[0].round(1).tolist())
        print(f"    {key}: {calibration.WEIGHTS[key]},", flush=True)


if __name__ == "__main__":
    load, pairs = cache(paratok.load), (argument.split("=", 1) for argument in sys.argv[1:])
    corpora = [(load(model), Speech(load(model), data)) for model, data in pairs]
    # Tokens alone serve the indexes of the first release, which had no multilingual model.
    fit([(tokenizer, speech) for tokenizer, speech in corpora if not tokenizer.model.projection], "tokens")
    for compared in "sketches", "refined":  # the last depends on the one before it
        fit(corpora, compared)
