"""The one training loop: AdamW, averaged weights, early stopping and checkpoints."""

import copy
import math
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from browseflow import terminal
from browseflow.models.examples import Example, Examples
from browseflow.models.network import Network
from browseflow.models.settings import Settings
from browseflow.models.simulator import Fitting
from browseflow.schemas.errors import InputError

ROUND_STEPS = (20, 200)  # validation follows each epoch, within these bounds
WARM_UP_STEPS = 20
MAX_ROUNDS = 100
ROUNDS_WITHOUT_VALIDATION = 5
# A round that gains less than this share of the loss is a stall. Each stall cuts the learning
# rate, and the last one ends the training.
MIN_GAIN = 3e-4
STALLS = 4
STALL_FACTOR = 0.5


class Standing(BaseModel):
    losses: list[float] = []  # on the validation records, after each round
    stalls: int = 0
    seconds: float = 0.0


@dataclass
class Trainer:
    live: Network
    averaged: Network
    best: Network
    adam: torch.optim.AdamW
    standing: Standing

    def step(self, example: Example, rng: np.random.Generator, rate: float, pull: float) -> None:
        for group in self.adam.param_groups:
            group["lr"] = rate
        self.adam.zero_grad()
        (self.live.loss(*example, rng) / len(example[0])).backward()
        torch.nn.utils.clip_grad_norm_(self.live.parameters(), 5.0, foreach=True)
        self.adam.step()
        with torch.no_grad():
            torch._foreach_lerp_(
                list(self.averaged.parameters()), list(self.live.parameters()), pull
            )

    @torch.no_grad()
    def validate(self, examples: list[Example]) -> None:
        rng = np.random.default_rng(0)  # the same corruptions in every round
        total = sum(self.averaged.loss(*example, rng).item() for example in examples)
        loss = total / sum(len(batch) for batch, _ in examples)
        if not math.isfinite(loss):
            raise InputError("Training diverged. Try a lower `--set learning_rate=...`.")
        best = min(self.standing.losses, default=math.inf)
        if loss < best:
            self.best.load_state_dict(self.averaged.state_dict())
        self.standing.stalls += best - loss < MIN_GAIN * abs(loss)
        self.standing.losses.append(loss)

    def save(self, path: Path) -> None:
        tensors = dict(self._networks().state_dict())
        for index, moments in self.adam.state_dict()["state"].items():
            tensors |= {f"adam.{index}.{name}": value for name, value in moments.items()}
        partial = path.with_suffix(".partial")
        save_file(tensors, partial, {"standing": self.standing.model_dump_json()})
        partial.replace(path)

    def restore(self, path: Path) -> None:
        tensors = load_file(path)
        moments: dict[int, dict[str, Tensor]] = {}
        for key in [key for key in tensors if key.startswith("adam.")]:
            _, index, name = key.split(".")
            moments.setdefault(int(index), {})[name] = tensors.pop(key)
        self._networks().load_state_dict(tensors)
        self.adam.load_state_dict(self.adam.state_dict() | {"state": moments})
        with safe_open(path, "pt") as file:
            self.standing = Standing.model_validate_json(file.metadata()["standing"])

    def _networks(self) -> torch.nn.Module:
        return torch.nn.ModuleDict(
            {"live": self.live, "averaged": self.averaged, "best": self.best}
        )


def optimise(
    network: Network, examples: Examples, settings: Settings, fitting: Fitting
) -> list[float]:
    """Leave `network` with the averaged weights that validated best; return each round's loss."""
    live, averaged = copy.deepcopy(network).train(), copy.deepcopy(network).eval()
    groups: list[dict] = [
        {"params": [value for value in live.parameters() if value.ndim > 1]},
        {"params": [value for value in live.parameters() if value.ndim <= 1], "weight_decay": 0},
    ]
    adam = torch.optim.AdamW(
        groups, betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True
    )
    trainer = Trainer(live, averaged, network.eval(), adam, Standing())
    checkpoint = fitting.checkpoints and fitting.checkpoints / "checkpoint.safetensors"
    if checkpoint and checkpoint.exists():
        trainer.restore(checkpoint)
        terminal.messages.print(f"Resuming after round {len(trainer.standing.losses)}.")

    epoch_steps = -(-examples.records // examples.batch_size)
    round_steps = int(np.clip(epoch_steps, *ROUND_STEPS))
    rounds = MAX_ROUNDS if examples.has_validation else ROUNDS_WITHOUT_VALIDATION
    last_step = fitting.max_epochs * epoch_steps if fitting.max_epochs else rounds * round_steps
    max_seconds = 60 * (fitting.max_minutes or math.inf)
    standing = trainer.standing
    step = len(standing.losses) * round_steps
    batches = examples.training(fitting.seed, skip=step)
    with terminal.progress() as progress:
        bar = progress.add_task("Training", total=round_steps)
        while standing.stalls < STALLS and step < last_step and standing.seconds < max_seconds:
            started = time.monotonic()
            rng = np.random.default_rng([fitting.seed, step])
            torch.manual_seed(rng.integers(1 << 62))
            rate = settings.learning_rate * STALL_FACTOR**standing.stalls
            for example in islice(batches, min(round_steps, last_step - step)):
                step += 1
                pull = max(9 / (step + 8), 1 / round_steps)
                trainer.step(example, rng, rate * min(step / WARM_UP_STEPS, 1), pull)
                progress.advance(bar)
            trainer.validate(examples.validation)
            standing.seconds += time.monotonic() - started
            if checkpoint:
                trainer.save(checkpoint)
            news = f"Epoch {step / epoch_steps:.1f}, validation loss {standing.losses[-1]:.4f}"
            progress.reset(bar, description=news)
    return standing.losses
