"""The gateway's durable record, in SQLite. A write that returns is on the disk."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from operator import attrgetter
from pathlib import Path

from filelock import FileLock, Timeout

from .._errors import BadInput, Failure
from . import clock
from .updates import UNKNOWN, WORKING

VERSION = 1
# A gateway that was just killed may take a moment to let go.
_LOCK_SECONDS = 2
_DAY_MS = 86_400_000
_SCHEMA = """
CREATE TABLE gateway (account TEXT NOT NULL, first_day TEXT NOT NULL, epoch INTEGER NOT NULL,
    is_complete INTEGER NOT NULL);
CREATE TABLE orders (key TEXT PRIMARY KEY, client_id TEXT, day TEXT, symbol TEXT, side TEXT, quantity INTEGER,
    limit_price REAL, state TEXT, filled_quantity INTEGER, reason TEXT, broker_order_id TEXT, order_id INTEGER,
    contract TEXT, remark TEXT, is_sent INTEGER, is_seen INTEGER);
CREATE INDEX orders_by_day ON orders (day);
CREATE TABLE trades (day TEXT, symbol TEXT, side TEXT, trade_id TEXT, client_id TEXT, quantity INTEGER, price REAL,
    time_ms INTEGER, contract TEXT, PRIMARY KEY (day, symbol, side, trade_id));
CREATE INDEX trades_by_id ON trades (trade_id)
"""


class Unwritable(Exception):
    """The record could not be written, as when the disk is full."""


@dataclass(eq=False)
class Order:
    # The key is the client id if this gateway placed the order. Otherwise it is the day and the broker's id.
    key: str
    client_id: str
    day: str
    symbol: str = ""
    side: str = ""
    quantity: int = 0
    limit_price: float = 0.0
    state: str = UNKNOWN
    filled_quantity: int = 0
    reason: str = ""
    broker_order_id: str = ""
    order_id: int = 0
    contract: str = ""
    remark: str = ""
    # The order may have gone to the broker.
    is_sent: bool = True
    # The broker has shown the order in an update.
    is_seen: bool = False

    @property
    def is_own(self) -> bool:
        return self.key == self.client_id

    @property
    def is_open(self) -> bool:
        return self.state in (WORKING, UNKNOWN)


@dataclass(frozen=True)
class Trade:
    day: str
    symbol: str
    side: str
    trade_id: str
    client_id: str
    quantity: int
    price: float
    time_ms: int
    contract: str


# An order waits for its row to be saved, and `dataclasses.astuple` would copy every value.
_order_row = attrgetter(*(field.name for field in fields(Order)))
_trade_row = attrgetter(*(field.name for field in fields(Trade)))
_SAVE_ORDER = f"REPLACE INTO orders VALUES ({', '.join('?' * len(fields(Order)))})"
_SAVE_TRADE = f"REPLACE INTO trades VALUES ({', '.join('?' * len(fields(Trade)))})"


class Record:
    def __init__(self, database: sqlite3.Connection, path: Path, account: str) -> None:
        self._database = database
        self._path = path
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise BadInput(path, f"a newer qlive-gateway wrote it (version {version}, not {VERSION}); upgrade this one")
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = FULL")
        if version == 0:
            self._create(account)
        owner, first_day, epoch, is_complete = database.execute("SELECT * FROM gateway").fetchone()
        if owner != account:
            raise BadInput(path, f"it is the record of account {owner}; give account {account} a --state of its own")
        self.first_day: str = first_day
        self.epoch: int = epoch
        # This is false while the broker may yet show an order that an earlier, lost record placed.
        self.is_complete = bool(is_complete)

    def _create(self, account: str) -> None:
        with self._writing():
            for statement in _SCHEMA.split(";"):
                self._database.execute(statement)
            self._database.execute("INSERT INTO gateway VALUES (?, ?, 0, 0)", (account, clock.today()))
            self._database.execute(f"PRAGMA user_version = {VERSION}")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.Error as error:
            raise Unwritable(f"the gateway cannot write its record {self._path}: {error}") from error

    def raise_epoch(self, epoch: int) -> None:
        if epoch > self.epoch:
            with self._writing():
                self._database.execute("UPDATE gateway SET epoch = ?", (epoch,))
            self.epoch = epoch

    def mark_complete(self) -> None:
        with self._writing():
            self._database.execute("UPDATE gateway SET is_complete = 1")
        self.is_complete = True

    def save(self, orders: Iterable[Order], trades: Iterable[Trade], dropped_keys: Iterable[str]) -> None:
        with self._writing():
            self._database.executemany("DELETE FROM orders WHERE key = ?", [(key,) for key in dropped_keys])
            self._database.executemany(_SAVE_ORDER, map(_order_row, orders))
            self._database.executemany(_SAVE_TRADE, map(_trade_row, trades))

    def orders(self, day: str) -> list[Order]:
        return [Order(*row) for row in self._database.execute("SELECT * FROM orders WHERE day = ?", (day,))]

    def trades(self, day: str) -> list[Trade]:
        rows = self._database.execute("SELECT * FROM trades WHERE day = ? ORDER BY rowid", (day,))
        return [Trade(*row) for row in rows]

    def day_of(self, client_id: str) -> str | None:
        row = self._database.execute("SELECT day FROM orders WHERE key = ?", (client_id,)).fetchone()
        return row[0] if row else None

    def day_of_trade(self, trade_id: str, symbol: str, quantity: int, time_ms: int) -> str | None:
        """Finds a trade by its time of day, whatever its date."""
        query = "SELECT day FROM trades WHERE trade_id = ? AND symbol = ? AND quantity = ? AND time_ms % ? = ?"
        row = self._database.execute(query, (trade_id, symbol, quantity, _DAY_MS, time_ms % _DAY_MS)).fetchone()
        return row[0] if row else None

    def rows_by_day(self, first_day: str) -> dict[str, int]:
        days = "SELECT day FROM orders WHERE day >= ?1 UNION ALL SELECT day FROM trades WHERE day >= ?1"
        return dict(self._database.execute(f"SELECT day, count(*) FROM ({days}) GROUP BY day", (first_day,)))


@contextmanager
def opened(folder: Path, account: str) -> Iterator[Record]:
    if folder.exists() and not folder.is_dir():
        raise BadInput("--state", f"{folder} is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "record.sqlite"
    try:
        with (
            FileLock(folder / "gateway.lock", timeout=_LOCK_SECONDS),
            # Waiting for another program's lock would stall cancels.
            closing(sqlite3.connect(path, timeout=0.2, isolation_level=None)) as database,
        ):
            yield Record(database, path, account)
    except Timeout:
        raise Failure(folder, "another qlive-gateway is using this folder") from None
    except Unwritable as error:
        raise Failure("--state", str(error)) from error
    except sqlite3.OperationalError as error:
        raise Failure(path, f"it cannot be read: {error}") from error
    except sqlite3.DatabaseError as error:
        raise BadInput(path, f"it is damaged ({error}); move the folder aside to start a new record") from error
