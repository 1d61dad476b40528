"""Watches a Qlib model's `predict` call its network, since each model class prepares the input in its own way."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import torch

from .. import _pickles
from .._errors import BadInput, as_bad_input
from .research import SCORE_TABLE_REMEDY

EXAMPLE_ROWS = 7
SPECIAL_VALUES = (np.nan, np.inf, -np.inf)


@dataclass(frozen=True)
class Call:
    network: Any
    # The example has real rows, shaped [batch, features] or [batch, steps, features].
    example: Any
    # Each further argument is kept as the one row that it repeats.
    constants: list[Any]
    # Each pair is a special value, and what `predict` replaces it with before the network sees it.
    replacements: list[tuple[float, float]]
    sequence: dict[str, Any]


class _Called(Exception):
    """Stops `predict` at its first batch."""


def networks(model: Any) -> list[Any]:
    return [member for member in vars(model).values() if isinstance(member, torch.nn.Module)]


def observe(model: Any, dataset: Any, width: int, location: object) -> Call:
    _pickles.move_to_cpu(model)
    with as_bad_input(location, f"{type(model).__name__}.predict fails; {SCORE_TABLE_REMEDY}"):
        network, (planted, *others), prepared = _first_call(model, dataset, width)
    steps = getattr(prepared, "step_len", None)
    shape = (width,) if steps is None else (steps, width)
    seen = tuple(getattr(planted, "shape", (0,))[1:])
    repeated = all(torch.is_tensor(other) and other.dim() and bool((other == other[:1]).all()) for other in others)
    if seen != shape or not repeated:
        cause = f"{type(model).__name__} gives its network more, or less, than each stock's {shape} features"
        raise BadInput(location, f"{cause}; {SCORE_TABLE_REMEDY}")
    arrived = (planted[0] if steps is None else planted[0, -1]).tolist()
    replacements = [
        (special, value) for special, value in zip(SPECIAL_VALUES, arrived, strict=False) if np.isfinite(value)
    ]
    example = torch.nan_to_num(planted[torch.arange(EXAMPLE_ROWS) % len(planted)], 0.0, 0.0, 0.0).float().contiguous()
    sequence = {} if steps is None else {"steps": int(steps), "fill": prepared.fillna_type}
    return Call(network, example, [other[:1] for other in others], replacements, sequence)


def _first_call(model: Any, dataset: Any, width: int) -> tuple[Any, tuple[Any, ...], Any]:
    """The first columns are planted with NaN and the infinities, to see what becomes of them."""
    prepare = dataset.prepare
    prepared = []
    calls = []
    specials = SPECIAL_VALUES[:width]

    def prepare_planted(*arguments: Any, **settings: Any) -> Any:
        data = prepare(*arguments, **settings)
        if isinstance(data, pd.DataFrame):
            data = data.copy()
            data.iloc[0, : len(specials)] = specials
        else:
            data.data_arr[:, : len(specials)] = specials
        prepared.append(data)
        return data

    def note(network: Any, arguments: tuple[Any, ...]) -> None:
        calls.append((network, arguments))
        raise _Called

    with ExitStack() as stack, suppress(_Called):
        stack.enter_context(mock.patch.object(dataset, "prepare", prepare_planted))
        for network in networks(model):
            stack.enter_context(network.register_forward_pre_hook(note))
        model.predict(dataset)
    if not calls or not calls[0][1]:
        raise ValueError("it does not call a network with its input")
    return *calls[0], prepared[-1]
