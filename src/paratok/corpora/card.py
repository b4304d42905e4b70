"""The dataset card: it tells `load_dataset` where the splits are, and tells people what they hold."""

from collections.abc import Mapping
from pathlib import Path

from huggingface_hub import DatasetCardData

from paratok.corpora.prepared import FORMAT, Tally

BODY = """
# {name}

Recordings in parallel groups, prepared by paratok. {credit}

{splits}

| Column | Holds |
|---|---|
| `id`, `corpus` | The utterance's name, and its corpus |
| `audio`, `duration` | The sound as a file's `bytes` and `path`, not decoded; its length in seconds |
| `speaker`, `emotion`, `accent` | Labels, where the corpus has them |
| `text`, `group` | The transcript, and its normalised form: rows of one group say the same words |
| `words`, `phones` | Labels with `start` and `end` in seconds; gaps are silence; empty where there are no times |

{times}
"""


def write_card(
    folder: Path, name: str, credit: str, splits: dict[str, Tally], phones: list[str], aligned: Mapping[str, int]
) -> None:
    shards = {split: sorted(f"data/{path.name}" for path in folder.glob(f"data/{split}-*")) for split in splits}
    metadata = DatasetCardData(
        pretty_name=name,
        tags=["audio", "speech", "paratok"],
        configs=[
            {"config_name": "default", "data_files": [{"split": s, "path": paths} for s, paths in shards.items()]}
        ],
        paratok_format=FORMAT,
    )
    times = "".join(
        f"The times of {count} utterances are model-labelled, by {Path(aligner).name}. "
        for aligner, count in aligned.items()
    )
    times += f"The phone set:\n\n    {' '.join(phones)}" if phones else ""
    tallies = "\n".join(f"- {split}: {tally}" for split, tally in splits.items())
    body = BODY.format(name=name, credit=credit, splits=tallies, times=times)
    (folder / "README.md").write_text(f"---\n{metadata.to_yaml()}\n---\n{body}", encoding="utf-8")
