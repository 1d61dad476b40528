"""The terminal's numbers and dates, which may be missing, NaN, or blurred by binary noise."""

import math
from datetime import date
from typing import Any

LOT = 100
PRICE_PLACES = 3
_FIRST_TRADING_DAY = date(1990, 12, 1)


def number(value: Any) -> float:
    """Returns 0 for anything that is not a finite number."""
    try:
        return float(value) if math.isfinite(float(value)) else 0.0
    except (OverflowError, TypeError, ValueError):
        return 0.0


def price(value: object) -> float:
    return max(round(number(value), PRICE_PLACES), 0.0)


def decimal_text(value: float, places: int) -> str:
    """Returns "" for an amount that rounds to zero or less."""
    return f"{value:.{places}f}".rstrip("0").rstrip(".") if round(value, places) > 0 else ""


def day(value: object) -> str:
    """Returns "" for 0, 99999999 and the terminal's other ways to say that there is none."""
    text = str(value)
    try:
        parsed = date(int(text[:4]), int(text[4:6]), int(text[6:]))
    except ValueError:
        return ""
    return parsed.isoformat() if len(text) == 8 and parsed >= _FIRST_TRADING_DAY else ""


def xt_day(text: str) -> str:
    return text.replace("-", "")


def is_in_shares(volume: Any, amount: Any, low: Any, high: Any) -> Any:
    """Volumes are in lots, which is unconfirmed for some boards. The turnover tells if they are in shares.

    It takes numbers, or numpy arrays of them.
    """
    return (volume > 0) & (low > 0) & (low / 2 * volume <= amount) & (amount <= high * 2 * volume)


def shares_per_unit(volume: float, amount: float, low: float, high: float) -> int:
    return 1 if is_in_shares(volume, amount, low, high) else LOT
