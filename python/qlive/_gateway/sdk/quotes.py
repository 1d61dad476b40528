"""The whole market's snapshots and the day's instrument details, from xtdata."""

from xtquant import xtdata

from .. import clock, codes
from ..frames import Body, valid_text
from . import dividends, ticks, values
from .tick_forwarder import TickForwarder
from .worker import Parent, TerminalProblem

SECTORS = ("沪深A股", "京市A股", "沪深ETF")


class Quotes:
    def __init__(self, parent: Parent) -> None:
        xtdata.enable_hello = False
        self._parent = parent
        self._client = None
        self._subscriptions: list[int] = []
        self._codes: list[str] = []
        self._has_new_symbols = False
        self._forwarder = TickForwarder(parent)
        parent.on_notice = self._forwarder.follow

    def symbols_if_changed(self) -> list[str] | None:
        """The list is asked for often and seldom changes, and ticks wait while it is read and sent."""
        self._update_listing()
        has_new_symbols, self._has_new_symbols = self._has_new_symbols, False
        return list(self._forwarder.listed.values()) if has_new_symbols else None

    def _update_listing(self) -> None:
        listed = [code for sector in SECTORS for code in xtdata.get_stock_list_in_sector(sector) or []]
        if listed != self._codes:
            self._codes = listed
            self._has_new_symbols = True
            self._forwarder.listed = {code: symbol for code in listed if (symbol := codes.from_xt(code))}
        if not self._forwarder.listed:
            raise TerminalProblem("the terminal lists no instruments")

    def subscribe(self, is_forced: bool) -> None:
        # After a broken link xtdata connects again by itself, with a new client that has no subscriptions.
        client = xtdata.connect()
        if client is self._client and not is_forced:
            return
        if client is self._client:
            for subscription in self._subscriptions:
                xtdata.unsubscribe_quote(subscription)
        self._client = client
        self._subscriptions = []
        self._update_listing()
        if not self._subscribe(["SH", "SZ"]):
            raise TerminalProblem("the terminal refused the subscription to quotes")
        # Not every terminal takes Beijing as a market, and some have no quotes from there at all.
        beijing = [code for code in self._forwarder.listed if code.endswith(".BJ")]
        if beijing and not self._subscribe(["BJ"]) and not self._subscribe(beijing):
            self._parent.warn_once("the terminal refused the subscription to Beijing's quotes")

    def _subscribe(self, markets: list[str]) -> bool:
        subscription = xtdata.subscribe_whole_quote(markets, self._forwarder.forward)
        if subscription > 0:
            self._subscriptions.append(subscription)
        return bool(subscription > 0)

    def details(self, symbols: list[str], day: str) -> list[Body]:
        """Leaves out an instrument whose details are still those of another day."""
        found = []
        for symbol in symbols:
            detail = xtdata.get_instrument_detail(codes.to_xt(symbol))
            try:
                if detail and _is_of_day(symbol, detail, day):
                    found.append(_instrument(symbol, detail, day))
            except ValueError as error:
                self._parent.warn_once(f"{symbol} has no details on {day}: {error}")
        return found


def _is_of_day(symbol: str, detail: Body, day: str) -> bool:
    if stated := values.day(detail.get("TradingDay")):
        return stated == day
    # Where the terminal states no day, a snapshot of today with the same previous close vouches for it.
    code = codes.to_xt(symbol)
    tick = xtdata.get_full_tick([code]).get(code) or {}
    is_today = clock.at(ticks.time_ms(tick)).date().isoformat() == day
    return is_today and values.price(tick.get("lastClose")) == values.price(detail.get("PreClose"))


def _instrument(symbol: str, detail: Body, day: str) -> Body:
    reference, down, up = (values.price(detail.get(name)) for name in ("PreClose", "DownStopPrice", "UpStopPrice"))
    if not reference:
        raise ValueError("it has no previous close")
    # No board allows a rise of over 100%, so a larger limit stands for none.
    if not 0 < up <= 2 * reference:
        down = up = 0.0
    elif not down <= reference <= up:
        raise ValueError(f"its limits {down} and {up} do not enclose its previous close {reference}")
    instrument = {"symbol": symbol, "day": day, "reference": reference, "limit_down": down, "limit_up": up}
    instrument["suspended"] = values.number(detail.get("InstrumentStatus")) >= 1
    name = detail.get("InstrumentName")
    profile = {"name": name.strip() if isinstance(name, str) else "", "listed_on": values.day(detail.get("OpenDate"))}
    instrument |= {field: valid_text(text) for field, text in profile.items() if text}
    for action in dividends.actions(symbol, day, day):
        for field in ("cash_per_share", "bonus_shares_per_share", "stock_dividend_per_share"):
            instrument[field] = action[field]
    return instrument
