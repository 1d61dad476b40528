"""nautilus_trader's BacktestEngine on quotes with one limit order in a hundred, its risk engine on."""

import statistics
import time
from typing import Any

from nautilus_trader.backtest.engine import BacktestEngine, BacktestEngineConfig
from nautilus_trader.config import LoggingConfig
from nautilus_trader.model.currencies import USD
from nautilus_trader.model.data import QuoteTick
from nautilus_trader.model.enums import AccountType, OmsType, OrderSide, OrderStatus
from nautilus_trader.model.identifiers import InstrumentId, Symbol, Venue
from nautilus_trader.model.instruments import Equity
from nautilus_trader.model.objects import Money, Price, Quantity
from nautilus_trader.trading.strategy import Strategy
from timing import cents, report

VENUE = Venue("SSE")
SNAPSHOTS = 4600
LINES = 20
NAMES = [InstrumentId(Symbol(str(600_000 + number)), VENUE) for number in range(100)]


class Slices(Strategy):  # type: ignore[misc]
    def on_start(self) -> None:
        self.seen = 0
        for name in NAMES:
            self.subscribe_quote_ticks(name)

    def on_quote_tick(self, quote: Any) -> None:
        step, instrument = divmod(self.seen, len(NAMES))
        self.seen += 1
        if instrument == step % LINES:
            self.submit_order(
                self.order_factory.limit(quote.instrument_id, OrderSide.BUY, Quantity(2000, 0), quote.ask_price)
            )


def quote(instrument: int, step: int) -> Any:
    last, size, at = cents(instrument, step), Quantity(50_000, 0), (20_000 * 86_400 + 3 * step) * 10**9 + instrument
    return QuoteTick(NAMES[instrument], Price((last - 1) / 100, 2), Price((last + 1) / 100, 2), size, size, at, at)


def run(quotes: list[Any]) -> tuple[float, int]:
    engine = BacktestEngine(BacktestEngineConfig(logging=LoggingConfig(bypass_logging=True), run_analysis=False))
    engine.add_venue(VENUE, OmsType.NETTING, AccountType.CASH, [Money(100_000_000, USD)], base_currency=USD)
    for name in NAMES:
        engine.add_instrument(Equity(name, name.symbol, USD, 2, Price(0.01, 2), Quantity(100, 0), 0, 0))
    engine.add_data(quotes, validate=False)
    engine.add_strategy(Slices())
    began = time.perf_counter()
    engine.run()
    spent = time.perf_counter() - began
    filled = sum(order.status == OrderStatus.FILLED for order in engine.cache.orders())
    engine.dispose()
    return len(quotes) / spent, filled


def main() -> None:
    quotes = [quote(instrument, step) for step in range(SNAPSHOTS) for instrument in range(len(NAMES))]
    rates, filled = zip(*(run(quotes) for _ in range(3)), strict=True)
    report(per_second=statistics.median(rates), quotes=len(quotes), orders_filled=filled[-1])


main()
