"""Three ways to read a pickle, from the most to the least careful."""

import io
import pickle
import pickletools
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ._errors import BadInput, as_bad_input
from ._files import read_bytes

_PLAIN_TYPES = {
    ("datetime", "date"),
    ("datetime", "datetime"),
    ("collections", "OrderedDict"),
    ("builtins", "slice"),
    ("pathlib", "PosixPath"),
    ("pathlib", "WindowsPath"),
    ("pathlib._local", "PosixPath"),
    ("pathlib._local", "WindowsPath"),
}


def lightgbm_text(path: Path) -> str:
    """Cuts the text model out of a pickled booster, running nothing."""
    with as_bad_input(path, "it is not a whole pickle"):
        texts = [value for _, value, _ in pickletools.genops(read_bytes(path)) if isinstance(value, str)]
    models = [text for text in texts if text.startswith("tree\nversion=")]
    if len(models) != 1:
        raise BadInput(path, f"it holds {len(models)} LightGBM models, not one; any other needs the run's mlruns")
    return models[0]


class _Ignored(dict[Any, Any]):
    """Stands for any object, and swallows whatever a pickle does to it."""

    def __init__(self, *_: object, **__: object) -> None:
        super().__init__()

    def __call__(self, *_: object) -> "_Ignored":
        return self

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass

    append = extend = add = __setstate__
    __hash__ = object.__hash__  # type: ignore[assignment]


class _SettingsReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(module, name) if (module, name) in _PLAIN_TYPES else _Ignored


def settings(path: Path) -> Any:
    """Reads only the plain values. `qrun` saves the model inside its settings, which say where the model's code is."""
    with as_bad_input(path, "it is damaged"):
        return _SettingsReader(io.BytesIO(read_bytes(path))).load()


class _ObjectReader(pickle.Unpickler):
    uses_gpu = False

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            import torch

            # A model that was trained on a GPU must load without one.
            device = None if self.uses_gpu and torch.cuda.is_available() else "cpu"
            return lambda content: torch.load(io.BytesIO(content), map_location=device, weights_only=False)
        return super().find_class(module, name)


def load(path: Path, uses_gpu: bool = False) -> Any:
    """Imports and runs what the pickle names, as Qlib does. With `uses_gpu`, tensors may stay on their GPU."""
    # Importing Qlib's models prints each one that is not installed.
    cause = "it cannot be loaded; use the environment that ran the research"
    with as_bad_input(path, cause), redirect_stdout(io.StringIO()):
        reader = _ObjectReader(io.BytesIO(read_bytes(path)))
        reader.uses_gpu = uses_gpu
        return reader.load()


def move_to_cpu(model: Any) -> None:
    """A model remembers the device and the number of processes that it was trained with."""
    # Loading the model imported PyTorch, if the model has anything to do with it.
    if torch := sys.modules.get("torch"):
        for member in vars(model).values():
            if isinstance(member, torch.nn.Module):
                member.to("cpu").eval()
                for layer in member.modules():
                    if hasattr(layer, "device"):
                        layer.device = torch.device("cpu")
        for name, value in {"device": torch.device("cpu"), "n_jobs": 0}.items():
            if name in vars(model):
                setattr(model, name, value)
