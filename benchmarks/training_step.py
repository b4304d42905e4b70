"""One step of each stage of a recipe, once its batch is in the cache.

python benchmarks/training_step.py RECIPE [KEY=VALUE...]
"""

import sys
import timeit
from functools import partial

from paratok.training.recipe import load_recipe
from paratok.training.run import METHODS
from paratok.training.run_folder import RunFolder
from paratok.training.trainer import Trainer, make_accelerator

if __name__ == "__main__":
    recipe = load_recipe(sys.argv[1], sys.argv[2:])
    accelerator = make_accelerator(recipe)
    method = METHODS[recipe.method](recipe, accelerator.device)
    trainer = Trainer(recipe, method, accelerator, RunFolder(recipe, accelerator))
    for name, stage in recipe.stages.items():
        if stage.steps:
            method.eval().begin(stage)
            step = partial(trainer.update, stage, 0.0, trainer.loader(range(1)))
            seconds = min(timeit.repeat(step, number=1, repeat=4))
            print(f"| {sys.argv[1]}, stage {name} | {seconds:.2f} |")
