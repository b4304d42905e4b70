"""The builder as one file that needs no paratok: a loading script for `datasets` 3, and a class for later releases."""

import re
from importlib.resources import files

# The builder and all that it imports from this package, each after what it needs.
MODULES = ["errors", "phonetics/text", "storage/delimited"] + [
    f"corpora/{name}" for name in "schema splits texts tables recordings corpus layouts builder".split()
]
HEADER = '''"""Speech corpora in parallel groups, written out by paratok (Apache-2.0).

It needs datasets, ftfy and soundfile.

datasets 3:  load_dataset("parallel_speech.py", "arctic", data_dir=FOLDER, trust_remote_code=True)
Later:       builder = ParallelSpeech(config_name="arctic", data_dir=FOLDER)
             builder.download_and_prepare()
             builder.as_dataset()
"""
'''


def loading_script() -> str:
    sources = (files("paratok").joinpath(f"{module}.py").read_text("utf-8") for module in MODULES)
    return "\n\n".join([HEADER, *(re.sub(r"(?m)^from paratok\..*\n", "", source) for source in sources)])
