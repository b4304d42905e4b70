"""The training loop. A `Method` supplies the batches and the losses; everything else is here."""

import json
import math
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from itertools import islice, product
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from accelerate.utils import broadcast, send_to_device
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from paratok.errors import InputError
from paratok.inference.precision import cpu_has_bfloat16
from paratok.training.optimizers import make_optimizer
from paratok.training.recipe import Recipe, Stage
from paratok.training.run_folder import RunFolder

LOG_EVERY = 50  # steps
GPU_WORKERS = 4
AGAINST_COLLAPSE = {
    "pint": "less of the sdtw and id losses, or more of marg",
    "wav2tok2": "or less of the ctc, pair and commitment losses",
}
VERDICT_BY = "pnmi", "separation"  # the first of these that a run has; higher is better
PATIENCE = timedelta(days=1)  # The other processes wait while the first one downloads and lists the data.


class TrainingStopped(InputError):
    """Going on would waste the run. Its last checkpoint is kept."""


class Method(nn.Module):
    """All of a method's state is in its weights and buffers, and all of its randomness comes from the trainer."""

    model: Any  # what the run is to produce
    batches: Callable[[int, np.random.Generator], Any]  # a step's collated batch, on the CPU; it may run in a worker
    held_out: Sequence[Any]  # empty if the data is too little to spare any; then training speech stands in

    def forward(self, batch: Any, stage: Stage) -> dict[str, Tensor]:
        """Losses by their names in the recipe. Other names are only logged. Some value must have a gradient."""
        raise NotImplementedError

    def validate(self, stage: Stage, refit: bool) -> dict[str, float]:
        """Token metrics, `code_perplexity` among them. With `refit`, codes that no loss trains are fitted first."""
        raise NotImplementedError

    def begin(self, stage: Stage) -> None:
        """Before a stage's first step."""

    def after_step(self, stage: Stage) -> None:
        """After each update of the weights."""

    def finish(self, stage: Stage) -> Any:
        """The model to save for this stage."""
        return self.model


def mixed_precision(recipe: Recipe) -> str:
    if recipe.mixed_precision != "auto":
        return recipe.mixed_precision
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if cpu_has_bfloat16() else "no"


def make_accelerator(recipe: Recipe) -> Accelerator:
    accelerator = Accelerator(
        mixed_precision=mixed_precision(recipe),
        gradient_accumulation_steps=recipe.accumulation,
        log_with=list(recipe.trackers) or None,
        project_dir=recipe.output,
        # A stage leaves some heads idle, and so does a batch without phones.
        kwargs_handlers=[
            DistributedDataParallelKwargs(find_unused_parameters=True),
            InitProcessGroupKwargs(timeout=PATIENCE),
        ],
    )
    if accelerator.num_processes != int(os.environ.get("WORLD_SIZE", 1)):
        raise InputError("the processes did not join into one run; on CPUs, set ACCELERATE_USE_CPU=true")
    return accelerator


def learning_rate(stage: Stage, step: int) -> float:
    warming = min((step + 1) / max(stage.warmup * stage.steps, 1), 1)
    return stage.learning_rate * warming * (1 + math.cos(math.pi * step / stage.steps)) / 2


def verdict(log: list[dict[str, Any]]) -> str:
    """Whether the last validation is better than the one before the first step."""
    for name in VERDICT_BY:
        found = {line["step"]: line[f"validation/{name}"] for line in log if f"validation/{name}" in line}
        if 0 in found and len(found) > 1:
            before, after = found[0], found[max(found)]
            change = "gained" if after > before else "did NOT gain"
            return f"the run {change}: {name} on validation speech went from {before:.3f} to {after:.3f}"
    return "the run has finished, but had no validation speech at its start to measure a gain on"


@dataclass
class SeededBatches(Dataset):
    """A batch depends only on its step, so a resumed run draws what an unbroken one does, with any workers."""

    batches: Callable[[int, np.random.Generator], Any]
    seed: int
    process: int

    def __getitem__(self, key: tuple[int, int]) -> tuple[Any, int]:
        """The batch of (step, part of an accumulated step), and a seed for the model's own randomness."""
        rng = np.random.default_rng([self.seed, *key, self.process])
        torch.manual_seed(seed := int(rng.integers(2**62)))
        return self.batches(key[0], rng), seed + 1


class Trainer:
    def __init__(self, recipe: Recipe, method: Method, accelerator: Accelerator, folder: RunFolder) -> None:
        self.recipe, self.method, self.accelerator, self.folder = recipe, method, accelerator, folder
        if recipe.gradient_checkpointing:
            method.model.activation_checkpointing_enable()
        self.trainable = [weight for weight in method.parameters() if weight.requires_grad]
        method.to(accelerator.device)
        optimizer = make_optimizer(recipe.optimizer, self.trainable, accelerator.mixed_precision == "bf16")
        self.parallel, self.optimizer = accelerator.prepare(method, optimizer)
        self.step = 0  # counted over all the stages
        self.recent: dict[str, list[float]] = defaultdict(list)

    def run(self) -> None:
        """Run the stages in order, from the checkpoint if there is one."""
        self.step = self.folder.restore(self.method, self.optimizer, self.accelerator.scaler)
        self.accelerator.init_trackers("paratok", {"recipe": json.dumps(asdict(self.recipe))})
        first = 0
        for name, stage in self.recipe.stages.items():
            if stage.steps and self.step < first + stage.steps:
                self.run_stage(name, stage, first)
            first += stage.steps
        if self.accelerator.is_main_process:
            self.folder.say(verdict(self.folder.read_log()))

    def run_stage(self, name: str, stage: Stage, first: int) -> None:
        if self.step == first:
            self.method.eval().begin(stage)
            for tensor in self.folder.changing(self.method).values():  # k-means may round differently in each process
                broadcast(tensor)
            self.optimizer.state.clear()
        if self.step == 0:
            self.validate(name, stage, settled=False)
        steps = range(self.step - first, stage.steps)
        batches = iter(self.loader(range(self.step, first + stage.steps)))
        hidden = None if self.accelerator.is_main_process else True  # None: unless on a terminal
        for step in (bar := tqdm(steps, desc=f"stage {name}", initial=steps.start, total=stage.steps, disable=hidden)):
            self.update(stage, learning_rate(stage, step), islice(batches, self.recipe.accumulation))
            self.step, last = self.step + 1, step + 1 == stage.steps
            if last or self.step % LOG_EVERY == 0:
                bar.set_postfix(loss=f"{np.mean(self.recent['loss']):.3f}")
                self.log(name, {key: float(np.mean(values)) for key, values in self.recent.items()})
                self.recent.clear()
            if last or self.step % self.recipe.validate_every == 0:
                self.validate(name, stage, settled=step + 1 >= stage.warmup * stage.steps)
            if last:
                self.folder.save_model(self.method.eval().finish(stage), name)
            if last or self.step % self.recipe.checkpoint_every == 0:
                self.folder.checkpoint(self.step, self.method, self.optimizer, self.accelerator.scaler)

    def loader(self, steps: range) -> DataLoader:
        recipe, on_cpu = self.recipe, self.accelerator.device.type == "cpu"
        workers = GPU_WORKERS * (not on_cpu) if recipe.workers is None else recipe.workers
        dataset = SeededBatches(self.method.batches, recipe.seed, self.accelerator.process_index)
        keys = list(product(steps, range(recipe.accumulation)))
        start = "fork" if workers and sys.platform == "linux" else None  # shares the frozen layers, which do not pickle
        return DataLoader(
            dataset, None, sampler=keys, num_workers=workers, collate_fn=tuple, multiprocessing_context=start
        )

    def update(self, stage: Stage, rate: float, batches: Iterable[tuple[Any, int]]) -> None:
        """One step of the optimizer."""
        accelerator, weights = self.accelerator, vars(stage.losses)
        self.method.train()
        for group in self.optimizer.param_groups:
            group.update(lr=rate, weight_decay=0.0 if group is self.optimizer.param_groups[-1] else stage.weight_decay)
        for batch, seed in batches:
            torch.manual_seed(seed)
            with accelerator.accumulate(self.parallel):
                found = self.parallel(send_to_device(batch, accelerator.device), stage)
                loss = sum(weights.get(key, 0) * value for key, value in found.items())
                self.record(found | {"loss": loss})
                accelerator.backward(loss)
                if accelerator.sync_gradients:
                    norm = accelerator.clip_grad_norm_(self.trainable, self.recipe.max_gradient_norm)
                    if accelerator.scaler is None:  # a scaler overflows now and then by design, and skips the step
                        self.record({"gradient_norm": norm})
                self.optimizer.step()
                self.optimizer.zero_grad()
        self.method.after_step(stage)

    def record(self, values: dict[str, Any]) -> None:
        """Keep values for the log. If one is not finite in any process, all of them stop."""
        numbers = torch.stack([value.detach().float() for value in values.values()])
        for key, number in zip(values, numbers.tolist(), strict=True):
            self.recent[key].append(number)
        if not self.accelerator.reduce(numbers.sum()).isfinite():
            names = (
                ", ".join(key for key in values if not math.isfinite(self.recent[key][-1])) or "another process's loss"
            )
            raise TrainingStopped(f"stopped at step {self.step + 1}: not finite: {names}. Try a lower learning_rate")

    def validate(self, name: str, stage: Stage, settled: bool) -> None:
        metrics = self.method.eval().validate(stage, refit=self.step > 0 or not self.recipe.model.checkpoint)
        split = "validation" if self.method.held_out else "training"
        self.log(name, {f"{split}/{key}": value for key, value in metrics.items()})
        if self.accelerator.is_main_process:
            figures = ", ".join(f"{key} {value:.3f}" for key, value in metrics.items())
            self.folder.say(f"step {self.step}, on {split} speech: {figures}")
        perplexity = float(broadcast(torch.tensor(metrics["code_perplexity"], device=self.accelerator.device)))
        if settled and perplexity < self.recipe.min_code_perplexity:
            raise TrainingStopped(
                f"stopped at step {self.step}: the codes have collapsed to a perplexity of {perplexity:.1f}. "
                f"Try a lower learning_rate, {AGAINST_COLLAPSE[self.recipe.method]}"
            )

    def log(self, name: str, values: dict[str, float]) -> None:
        self.accelerator.log(values, self.step)
        self.folder.log({"stage": name, "step": self.step} | values)
