"""Trading days, and which of them an evening belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path

from .._errors import BadInput, as_bad_input
from .._files import read_yaml

CHINA = timezone(timedelta(hours=8))
BARS_FINAL = time(15, 5, tzinfo=CHINA)
PRE_OPEN = time(9, 15, tzinfo=CHINA)

# The daemon continues a home's calendar with these public holidays, from policies/calendar_provisional.yaml.
PROVISIONAL_FIRST_DAY = date(2027, 1, 1)
PROVISIONAL_LAST_DAY = date(2027, 12, 31)
PROVISIONAL_CLOSED = frozenset(
    date(2027, month, day)
    for month, days in {
        1: [1],
        2: [5, 8, 9, 10, 11, 12],
        4: [5],
        5: [3, 4, 5],
        6: [9],
        9: [15],
        10: [1, 4, 5, 6, 7],
    }.items()
    for day in days
)


@dataclass(frozen=True)
class Calendar:
    """Every weekday is a trading day unless it is closed. Without a file, no holiday is known."""

    location: object = "the calendar"
    last_day: date = date.max
    closed: frozenset[date] = frozenset()

    @classmethod
    def read(cls, path: Path) -> "Calendar":
        document = read_yaml(path)
        with as_bad_input(path, "expected `last_day` and a list `closed`, with dates such as 2026-01-05"):
            days = [date.fromisoformat(str(day)) for day in (document["last_day"], *(document.get("closed") or []))]
        return cls(path, days[0], frozenset(days[1:])).with_provisional_days()

    @classmethod
    def of_days(cls, days: Sequence[date]) -> "Calendar":
        """Every other day between the first and the last of these is closed."""
        span = (days[0] + timedelta(number) for number in range((days[-1] - days[0]).days))
        return cls(closed=frozenset(span) - set(days))

    def with_provisional_days(self) -> "Calendar":
        """The file's own days stay as they are, and so does a file that ends before the provisional days begin."""
        if not PROVISIONAL_FIRST_DAY - timedelta(1) <= self.last_day < PROVISIONAL_LAST_DAY:
            return self
        later = {day for day in PROVISIONAL_CLOSED if day > self.last_day}
        return Calendar(self.location, PROVISIONAL_LAST_DAY, self.closed | later)

    def trades(self, day: date) -> bool:
        return day.weekday() < 5 and day not in self.closed

    def step(self, day: date, direction: int) -> date:
        day += timedelta(direction)
        while not self.trades(day):
            day += timedelta(direction)
        return day

    def evening_of(self, now: datetime, wanted: date | None) -> date:
        """Returns the last trading day whose bars are final, unless an earlier one is wanted."""
        today = now.astimezone(CHINA).date()
        final = self.trades(today) and now >= datetime.combine(today, BARS_FINAL)
        latest = today if final else self.step(today, -1)
        if wanted and not self.trades(wanted):
            raise BadInput("--day", f"{wanted} is not a trading day")
        if wanted and wanted > latest:
            raise BadInput("--day", f"the bars of {wanted} are not final until 15:05 that day, China time")
        if (wanted or latest) > self.last_day:
            raise BadInput(self.location, f"it ends on {self.last_day}; add the new year's closures and move last_day")
        return wanted or latest

    def deadline(self, day: date) -> datetime:
        return datetime.combine(self.step(day, 1), PRE_OPEN)
