"""The exchanges' day, read from the wall clock in China time whatever the host's zone."""

import time as system
from datetime import date, datetime, time, timedelta, timezone

CHINA = timezone(timedelta(hours=8))
CLOSING_AUCTION = time(14, 57)
CLOSE = time(15)
BARS_FINAL = time(15, 5)
# After-hours trading has ended, and the closing auction's reports are long in.
TRADING_ENDED = time(15, 30)


def now_ms() -> int:
    return int(system.time() * 1000)


def at(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, CHINA)


def now() -> datetime:
    return at(now_ms())


def today() -> str:
    return now().date().isoformat()


def is_weekday(day: date) -> bool:
    return day.weekday() < 5


def step_weekday(day: date, direction: int) -> date:
    day += timedelta(direction)
    return day if is_weekday(day) else step_weekday(day, direction)


def last_day_past(moment: datetime, end: time) -> str:
    return (moment.date() - timedelta(0 if moment.time() >= end else 1)).isoformat()


def takes_orders(moment: datetime) -> bool:
    """A broker would keep a later order for the next trading day."""
    return is_weekday(moment) and moment.time() < CLOSE


def takes_cancels(moment: datetime) -> bool:
    """In the breaks a broker holds a cancel, which then reaches the exchange before anything can trade."""
    return not time(9, 20) <= moment.time() < time(9, 25) and moment.time() < CLOSING_AUCTION


def has_quotes(moment: datetime) -> bool:
    sessions = ((time(9, 15), time(9, 25)), (time(9, 30), time(11, 30)), (time(13), CLOSE))
    return any(start <= moment.time() < end for start, end in sessions)
