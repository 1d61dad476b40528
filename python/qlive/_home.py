"""What the Python commands read of a daemon's home."""

from pathlib import Path

from ._errors import BadInput
from ._files import read_yaml

SETTINGS = "qlive.yaml"


def require(home: Path) -> None:
    if not (home / SETTINGS).is_file():
        raise BadInput(home, "not a qlive home, as it has no qlive.yaml; check --home, or run `qlive init`")


def is_simulated(home: Path) -> bool:
    return bool((read_yaml(home / SETTINGS).get("gateway") or {}).get("clock") == "gateway")


def history(home: Path) -> Path | None:
    settings = read_yaml(home / SETTINGS)
    # The daemon keeps a copy of the history that has the days which it fetched.
    if (settings.get("history_source") or {}).get("source") and (home / "continued-data").is_dir():
        return home / "continued-data"
    folder = settings.get("history")
    return home / Path(folder).expanduser() if isinstance(folder, str) else None
