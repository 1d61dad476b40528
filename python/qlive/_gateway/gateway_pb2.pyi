from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GatewayFrame(_message.Message):
    __slots__ = ("greeting", "refusal", "instruments", "quotes", "heartbeat", "welcome", "broker", "order", "trade", "account", "calendar", "history", "failure", "minutes", "time_ms")
    GREETING_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    INSTRUMENTS_FIELD_NUMBER: _ClassVar[int]
    QUOTES_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    BROKER_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    TRADE_FIELD_NUMBER: _ClassVar[int]
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    CALENDAR_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    MINUTES_FIELD_NUMBER: _ClassVar[int]
    TIME_MS_FIELD_NUMBER: _ClassVar[int]
    greeting: Greeting
    refusal: Refusal
    instruments: InstrumentList
    quotes: QuoteList
    heartbeat: Heartbeat
    welcome: Welcome
    broker: BrokerStatus
    order: OrderReport
    trade: TradeReport
    account: AccountReport
    calendar: CalendarReport
    history: HistoryReport
    failure: Failure
    minutes: MinuteReport
    time_ms: int
    def __init__(self, greeting: _Optional[_Union[Greeting, _Mapping]] = ..., refusal: _Optional[_Union[Refusal, _Mapping]] = ..., instruments: _Optional[_Union[InstrumentList, _Mapping]] = ..., quotes: _Optional[_Union[QuoteList, _Mapping]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ..., welcome: _Optional[_Union[Welcome, _Mapping]] = ..., broker: _Optional[_Union[BrokerStatus, _Mapping]] = ..., order: _Optional[_Union[OrderReport, _Mapping]] = ..., trade: _Optional[_Union[TradeReport, _Mapping]] = ..., account: _Optional[_Union[AccountReport, _Mapping]] = ..., calendar: _Optional[_Union[CalendarReport, _Mapping]] = ..., history: _Optional[_Union[HistoryReport, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., minutes: _Optional[_Union[MinuteReport, _Mapping]] = ..., time_ms: _Optional[int] = ...) -> None: ...

class DaemonFrame(_message.Message):
    __slots__ = ("subscribe", "ready", "heartbeat", "place", "cancel", "query_account", "query_calendar", "query_history", "follow")
    SUBSCRIBE_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    QUERY_ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    QUERY_CALENDAR_FIELD_NUMBER: _ClassVar[int]
    QUERY_HISTORY_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_FIELD_NUMBER: _ClassVar[int]
    subscribe: Subscribe
    ready: Ready
    heartbeat: Heartbeat
    place: Place
    cancel: Cancel
    query_account: QueryAccount
    query_calendar: QueryCalendar
    query_history: QueryHistory
    follow: Follow
    def __init__(self, subscribe: _Optional[_Union[Subscribe, _Mapping]] = ..., ready: _Optional[_Union[Ready, _Mapping]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ..., place: _Optional[_Union[Place, _Mapping]] = ..., cancel: _Optional[_Union[Cancel, _Mapping]] = ..., query_account: _Optional[_Union[QueryAccount, _Mapping]] = ..., query_calendar: _Optional[_Union[QueryCalendar, _Mapping]] = ..., query_history: _Optional[_Union[QueryHistory, _Mapping]] = ..., follow: _Optional[_Union[Follow, _Mapping]] = ...) -> None: ...

class Greeting(_message.Message):
    __slots__ = ("protocol_version", "name", "simulated_clock", "epoch", "can_follow")
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_CLOCK_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    CAN_FOLLOW_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    name: str
    simulated_clock: bool
    epoch: int
    can_follow: bool
    def __init__(self, protocol_version: _Optional[int] = ..., name: _Optional[str] = ..., simulated_clock: bool = ..., epoch: _Optional[int] = ..., can_follow: bool = ...) -> None: ...

class Subscribe(_message.Message):
    __slots__ = ("token", "resume_after_ms", "epoch", "account", "without_quotes")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    RESUME_AFTER_MS_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_QUOTES_FIELD_NUMBER: _ClassVar[int]
    token: str
    resume_after_ms: int
    epoch: int
    account: str
    without_quotes: bool
    def __init__(self, token: _Optional[str] = ..., resume_after_ms: _Optional[int] = ..., epoch: _Optional[int] = ..., account: _Optional[str] = ..., without_quotes: bool = ...) -> None: ...

class Follow(_message.Message):
    __slots__ = ("symbols",)
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    symbols: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, symbols: _Optional[_Iterable[str]] = ...) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("account", "is_traded")
    ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    IS_TRADED_FIELD_NUMBER: _ClassVar[int]
    account: str
    is_traded: bool
    def __init__(self, account: _Optional[str] = ..., is_traded: bool = ...) -> None: ...

class Ready(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Refusal(_message.Message):
    __slots__ = ("reason",)
    REASON_FIELD_NUMBER: _ClassVar[int]
    reason: str
    def __init__(self, reason: _Optional[str] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class InstrumentList(_message.Message):
    __slots__ = ("instruments",)
    INSTRUMENTS_FIELD_NUMBER: _ClassVar[int]
    instruments: _containers.RepeatedCompositeFieldContainer[Instrument]
    def __init__(self, instruments: _Optional[_Iterable[_Union[Instrument, _Mapping]]] = ...) -> None: ...

class Instrument(_message.Message):
    __slots__ = ("symbol", "day", "reference", "limit_down", "limit_up", "suspended", "cash_per_share", "bonus_shares_per_share", "name", "industry", "listed_on", "stock_dividend_per_share")
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    DAY_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    LIMIT_DOWN_FIELD_NUMBER: _ClassVar[int]
    LIMIT_UP_FIELD_NUMBER: _ClassVar[int]
    SUSPENDED_FIELD_NUMBER: _ClassVar[int]
    CASH_PER_SHARE_FIELD_NUMBER: _ClassVar[int]
    BONUS_SHARES_PER_SHARE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    INDUSTRY_FIELD_NUMBER: _ClassVar[int]
    LISTED_ON_FIELD_NUMBER: _ClassVar[int]
    STOCK_DIVIDEND_PER_SHARE_FIELD_NUMBER: _ClassVar[int]
    symbol: str
    day: str
    reference: float
    limit_down: float
    limit_up: float
    suspended: bool
    cash_per_share: str
    bonus_shares_per_share: str
    name: str
    industry: str
    listed_on: str
    stock_dividend_per_share: str
    def __init__(self, symbol: _Optional[str] = ..., day: _Optional[str] = ..., reference: _Optional[float] = ..., limit_down: _Optional[float] = ..., limit_up: _Optional[float] = ..., suspended: bool = ..., cash_per_share: _Optional[str] = ..., bonus_shares_per_share: _Optional[str] = ..., name: _Optional[str] = ..., industry: _Optional[str] = ..., listed_on: _Optional[str] = ..., stock_dividend_per_share: _Optional[str] = ...) -> None: ...

class QuoteList(_message.Message):
    __slots__ = ("quotes",)
    QUOTES_FIELD_NUMBER: _ClassVar[int]
    quotes: _containers.RepeatedCompositeFieldContainer[Quote]
    def __init__(self, quotes: _Optional[_Iterable[_Union[Quote, _Mapping]]] = ...) -> None: ...

class Quote(_message.Message):
    __slots__ = ("symbol", "time_ms", "reference", "open", "high", "low", "last", "volume", "amount", "bid_prices", "bid_sizes", "ask_prices", "ask_sizes")
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    TIME_MS_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    VOLUME_FIELD_NUMBER: _ClassVar[int]
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    BID_PRICES_FIELD_NUMBER: _ClassVar[int]
    BID_SIZES_FIELD_NUMBER: _ClassVar[int]
    ASK_PRICES_FIELD_NUMBER: _ClassVar[int]
    ASK_SIZES_FIELD_NUMBER: _ClassVar[int]
    symbol: str
    time_ms: int
    reference: float
    open: float
    high: float
    low: float
    last: float
    volume: int
    amount: float
    bid_prices: _containers.RepeatedScalarFieldContainer[float]
    bid_sizes: _containers.RepeatedScalarFieldContainer[int]
    ask_prices: _containers.RepeatedScalarFieldContainer[float]
    ask_sizes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, symbol: _Optional[str] = ..., time_ms: _Optional[int] = ..., reference: _Optional[float] = ..., open: _Optional[float] = ..., high: _Optional[float] = ..., low: _Optional[float] = ..., last: _Optional[float] = ..., volume: _Optional[int] = ..., amount: _Optional[float] = ..., bid_prices: _Optional[_Iterable[float]] = ..., bid_sizes: _Optional[_Iterable[int]] = ..., ask_prices: _Optional[_Iterable[float]] = ..., ask_sizes: _Optional[_Iterable[int]] = ...) -> None: ...

class BrokerStatus(_message.Message):
    __slots__ = ("is_ready", "reason")
    IS_READY_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    is_ready: bool
    reason: str
    def __init__(self, is_ready: bool = ..., reason: _Optional[str] = ...) -> None: ...

class Place(_message.Message):
    __slots__ = ("client_id", "symbol", "side", "quantity", "limit_price", "valid_until_ms")
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    QUANTITY_FIELD_NUMBER: _ClassVar[int]
    LIMIT_PRICE_FIELD_NUMBER: _ClassVar[int]
    VALID_UNTIL_MS_FIELD_NUMBER: _ClassVar[int]
    client_id: str
    symbol: str
    side: str
    quantity: int
    limit_price: float
    valid_until_ms: int
    def __init__(self, client_id: _Optional[str] = ..., symbol: _Optional[str] = ..., side: _Optional[str] = ..., quantity: _Optional[int] = ..., limit_price: _Optional[float] = ..., valid_until_ms: _Optional[int] = ...) -> None: ...

class Cancel(_message.Message):
    __slots__ = ("client_id",)
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    client_id: str
    def __init__(self, client_id: _Optional[str] = ...) -> None: ...

class OrderReport(_message.Message):
    __slots__ = ("client_id", "broker_order_id", "day", "symbol", "side", "quantity", "limit_price", "state", "filled_quantity", "reason")
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    BROKER_ORDER_ID_FIELD_NUMBER: _ClassVar[int]
    DAY_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    QUANTITY_FIELD_NUMBER: _ClassVar[int]
    LIMIT_PRICE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    FILLED_QUANTITY_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    client_id: str
    broker_order_id: str
    day: str
    symbol: str
    side: str
    quantity: int
    limit_price: float
    state: str
    filled_quantity: int
    reason: str
    def __init__(self, client_id: _Optional[str] = ..., broker_order_id: _Optional[str] = ..., day: _Optional[str] = ..., symbol: _Optional[str] = ..., side: _Optional[str] = ..., quantity: _Optional[int] = ..., limit_price: _Optional[float] = ..., state: _Optional[str] = ..., filled_quantity: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class TradeReport(_message.Message):
    __slots__ = ("trade_id", "client_id", "symbol", "side", "quantity", "price", "time_ms")
    TRADE_ID_FIELD_NUMBER: _ClassVar[int]
    CLIENT_ID_FIELD_NUMBER: _ClassVar[int]
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    QUANTITY_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    TIME_MS_FIELD_NUMBER: _ClassVar[int]
    trade_id: str
    client_id: str
    symbol: str
    side: str
    quantity: int
    price: float
    time_ms: int
    def __init__(self, trade_id: _Optional[str] = ..., client_id: _Optional[str] = ..., symbol: _Optional[str] = ..., side: _Optional[str] = ..., quantity: _Optional[int] = ..., price: _Optional[float] = ..., time_ms: _Optional[int] = ...) -> None: ...

class QueryAccount(_message.Message):
    __slots__ = ("id", "since_day", "client_ids")
    ID_FIELD_NUMBER: _ClassVar[int]
    SINCE_DAY_FIELD_NUMBER: _ClassVar[int]
    CLIENT_IDS_FIELD_NUMBER: _ClassVar[int]
    id: int
    since_day: str
    client_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[int] = ..., since_day: _Optional[str] = ..., client_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class AccountReport(_message.Message):
    __slots__ = ("id", "cash", "lent_cash", "holdings", "orders", "trades")
    ID_FIELD_NUMBER: _ClassVar[int]
    CASH_FIELD_NUMBER: _ClassVar[int]
    LENT_CASH_FIELD_NUMBER: _ClassVar[int]
    HOLDINGS_FIELD_NUMBER: _ClassVar[int]
    ORDERS_FIELD_NUMBER: _ClassVar[int]
    TRADES_FIELD_NUMBER: _ClassVar[int]
    id: int
    cash: str
    lent_cash: str
    holdings: _containers.RepeatedCompositeFieldContainer[Holding]
    orders: _containers.RepeatedCompositeFieldContainer[OrderReport]
    trades: _containers.RepeatedCompositeFieldContainer[TradeReport]
    def __init__(self, id: _Optional[int] = ..., cash: _Optional[str] = ..., lent_cash: _Optional[str] = ..., holdings: _Optional[_Iterable[_Union[Holding, _Mapping]]] = ..., orders: _Optional[_Iterable[_Union[OrderReport, _Mapping]]] = ..., trades: _Optional[_Iterable[_Union[TradeReport, _Mapping]]] = ...) -> None: ...

class Holding(_message.Message):
    __slots__ = ("symbol", "quantity", "sellable", "price")
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    QUANTITY_FIELD_NUMBER: _ClassVar[int]
    SELLABLE_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    symbol: str
    quantity: int
    sellable: int
    price: float
    def __init__(self, symbol: _Optional[str] = ..., quantity: _Optional[int] = ..., sellable: _Optional[int] = ..., price: _Optional[float] = ...) -> None: ...

class QueryCalendar(_message.Message):
    __slots__ = ("id", "first_day", "last_day")
    ID_FIELD_NUMBER: _ClassVar[int]
    FIRST_DAY_FIELD_NUMBER: _ClassVar[int]
    LAST_DAY_FIELD_NUMBER: _ClassVar[int]
    id: int
    first_day: str
    last_day: str
    def __init__(self, id: _Optional[int] = ..., first_day: _Optional[str] = ..., last_day: _Optional[str] = ...) -> None: ...

class CalendarReport(_message.Message):
    __slots__ = ("id", "trading_days", "last_day")
    ID_FIELD_NUMBER: _ClassVar[int]
    TRADING_DAYS_FIELD_NUMBER: _ClassVar[int]
    LAST_DAY_FIELD_NUMBER: _ClassVar[int]
    id: int
    trading_days: _containers.RepeatedScalarFieldContainer[str]
    last_day: str
    def __init__(self, id: _Optional[int] = ..., trading_days: _Optional[_Iterable[str]] = ..., last_day: _Optional[str] = ...) -> None: ...

class QueryHistory(_message.Message):
    __slots__ = ("id", "symbols", "first_day", "last_day", "with_bars", "bar_minutes")
    ID_FIELD_NUMBER: _ClassVar[int]
    SYMBOLS_FIELD_NUMBER: _ClassVar[int]
    FIRST_DAY_FIELD_NUMBER: _ClassVar[int]
    LAST_DAY_FIELD_NUMBER: _ClassVar[int]
    WITH_BARS_FIELD_NUMBER: _ClassVar[int]
    BAR_MINUTES_FIELD_NUMBER: _ClassVar[int]
    id: int
    symbols: _containers.RepeatedScalarFieldContainer[str]
    first_day: str
    last_day: str
    with_bars: bool
    bar_minutes: int
    def __init__(self, id: _Optional[int] = ..., symbols: _Optional[_Iterable[str]] = ..., first_day: _Optional[str] = ..., last_day: _Optional[str] = ..., with_bars: bool = ..., bar_minutes: _Optional[int] = ...) -> None: ...

class HistoryReport(_message.Message):
    __slots__ = ("id", "bars", "actions")
    ID_FIELD_NUMBER: _ClassVar[int]
    BARS_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    id: int
    bars: _containers.RepeatedCompositeFieldContainer[DailyBar]
    actions: _containers.RepeatedCompositeFieldContainer[CorporateAction]
    def __init__(self, id: _Optional[int] = ..., bars: _Optional[_Iterable[_Union[DailyBar, _Mapping]]] = ..., actions: _Optional[_Iterable[_Union[CorporateAction, _Mapping]]] = ...) -> None: ...

class DailyBar(_message.Message):
    __slots__ = ("symbol", "day", "reference", "open", "high", "low", "close", "volume", "amount")
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    DAY_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    VOLUME_FIELD_NUMBER: _ClassVar[int]
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    symbol: str
    day: str
    reference: float
    open: float
    high: float
    low: float
    close: float
    volume: int
    amount: float
    def __init__(self, symbol: _Optional[str] = ..., day: _Optional[str] = ..., reference: _Optional[float] = ..., open: _Optional[float] = ..., high: _Optional[float] = ..., low: _Optional[float] = ..., close: _Optional[float] = ..., volume: _Optional[int] = ..., amount: _Optional[float] = ...) -> None: ...

class MinuteReport(_message.Message):
    __slots__ = ("id", "bars")
    ID_FIELD_NUMBER: _ClassVar[int]
    BARS_FIELD_NUMBER: _ClassVar[int]
    id: int
    bars: _containers.RepeatedCompositeFieldContainer[MinuteBar]
    def __init__(self, id: _Optional[int] = ..., bars: _Optional[_Iterable[_Union[MinuteBar, _Mapping]]] = ...) -> None: ...

class MinuteBar(_message.Message):
    __slots__ = ("symbol", "end_ms", "open", "high", "low", "close", "volume", "amount")
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    END_MS_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    VOLUME_FIELD_NUMBER: _ClassVar[int]
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    symbol: str
    end_ms: int
    open: float
    high: float
    low: float
    close: float
    volume: int
    amount: float
    def __init__(self, symbol: _Optional[str] = ..., end_ms: _Optional[int] = ..., open: _Optional[float] = ..., high: _Optional[float] = ..., low: _Optional[float] = ..., close: _Optional[float] = ..., volume: _Optional[int] = ..., amount: _Optional[float] = ...) -> None: ...

class CorporateAction(_message.Message):
    __slots__ = ("symbol", "day", "cash_per_share", "bonus_shares_per_share", "rights_per_share", "rights_price", "is_delisted", "stock_dividend_per_share")
    SYMBOL_FIELD_NUMBER: _ClassVar[int]
    DAY_FIELD_NUMBER: _ClassVar[int]
    CASH_PER_SHARE_FIELD_NUMBER: _ClassVar[int]
    BONUS_SHARES_PER_SHARE_FIELD_NUMBER: _ClassVar[int]
    RIGHTS_PER_SHARE_FIELD_NUMBER: _ClassVar[int]
    RIGHTS_PRICE_FIELD_NUMBER: _ClassVar[int]
    IS_DELISTED_FIELD_NUMBER: _ClassVar[int]
    STOCK_DIVIDEND_PER_SHARE_FIELD_NUMBER: _ClassVar[int]
    symbol: str
    day: str
    cash_per_share: str
    bonus_shares_per_share: str
    rights_per_share: str
    rights_price: float
    is_delisted: bool
    stock_dividend_per_share: str
    def __init__(self, symbol: _Optional[str] = ..., day: _Optional[str] = ..., cash_per_share: _Optional[str] = ..., bonus_shares_per_share: _Optional[str] = ..., rights_per_share: _Optional[str] = ..., rights_price: _Optional[float] = ..., is_delisted: bool = ..., stock_dividend_per_share: _Optional[str] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("id", "reason")
    ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    id: int
    reason: str
    def __init__(self, id: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...
