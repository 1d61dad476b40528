from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Code(_message.Message):
    __slots__ = ("text", "file_name")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    FILE_NAME_FIELD_NUMBER: _ClassVar[int]
    text: str
    file_name: str
    def __init__(self, text: _Optional[str] = ..., file_name: _Optional[str] = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("settings",)
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    settings: str
    def __init__(self, settings: _Optional[str] = ...) -> None: ...

class DecideRequest(_message.Message):
    __slots__ = ("code", "signal_day", "trade_day", "days", "instruments", "fields", "members", "scores", "cash", "equity", "positions", "fills")
    class ScoresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    CODE_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_DAY_FIELD_NUMBER: _ClassVar[int]
    TRADE_DAY_FIELD_NUMBER: _ClassVar[int]
    DAYS_FIELD_NUMBER: _ClassVar[int]
    INSTRUMENTS_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    CASH_FIELD_NUMBER: _ClassVar[int]
    EQUITY_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    FILLS_FIELD_NUMBER: _ClassVar[int]
    code: Code
    signal_day: str
    trade_day: str
    days: _containers.RepeatedScalarFieldContainer[str]
    instruments: _containers.RepeatedScalarFieldContainer[str]
    fields: _containers.RepeatedCompositeFieldContainer[Field]
    members: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.ScalarMap[str, float]
    cash: float
    equity: float
    positions: _containers.RepeatedCompositeFieldContainer[Position]
    fills: _containers.RepeatedCompositeFieldContainer[Fill]
    def __init__(self, code: _Optional[_Union[Code, _Mapping]] = ..., signal_day: _Optional[str] = ..., trade_day: _Optional[str] = ..., days: _Optional[_Iterable[str]] = ..., instruments: _Optional[_Iterable[str]] = ..., fields: _Optional[_Iterable[_Union[Field, _Mapping]]] = ..., members: _Optional[_Iterable[str]] = ..., scores: _Optional[_Mapping[str, float]] = ..., cash: _Optional[float] = ..., equity: _Optional[float] = ..., positions: _Optional[_Iterable[_Union[Position, _Mapping]]] = ..., fills: _Optional[_Iterable[_Union[Fill, _Mapping]]] = ...) -> None: ...

class Field(_message.Message):
    __slots__ = ("name", "values")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    values: bytes
    def __init__(self, name: _Optional[str] = ..., values: _Optional[bytes] = ...) -> None: ...

class Position(_message.Message):
    __slots__ = ("instrument", "quantity", "price", "cost", "opened_on", "sellable")
    INSTRUMENT_FIELD_NUMBER: _ClassVar[int]
    QUANTITY_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    OPENED_ON_FIELD_NUMBER: _ClassVar[int]
    SELLABLE_FIELD_NUMBER: _ClassVar[int]
    instrument: str
    quantity: int
    price: float
    cost: float
    opened_on: str
    sellable: int
    def __init__(self, instrument: _Optional[str] = ..., quantity: _Optional[int] = ..., price: _Optional[float] = ..., cost: _Optional[float] = ..., opened_on: _Optional[str] = ..., sellable: _Optional[int] = ...) -> None: ...

class Fill(_message.Message):
    __slots__ = ("date", "instrument", "side", "quantity", "price")
    DATE_FIELD_NUMBER: _ClassVar[int]
    INSTRUMENT_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    QUANTITY_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    date: str
    instrument: str
    side: str
    quantity: int
    price: float
    def __init__(self, date: _Optional[str] = ..., instrument: _Optional[str] = ..., side: _Optional[str] = ..., quantity: _Optional[int] = ..., price: _Optional[float] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("holds", "targets", "note")
    HOLDS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    holds: bool
    targets: _containers.RepeatedCompositeFieldContainer[Target]
    note: str
    def __init__(self, holds: bool = ..., targets: _Optional[_Iterable[_Union[Target, _Mapping]]] = ..., note: _Optional[str] = ...) -> None: ...

class Target(_message.Message):
    __slots__ = ("instrument", "weight")
    INSTRUMENT_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    instrument: str
    weight: float
    def __init__(self, instrument: _Optional[str] = ..., weight: _Optional[float] = ...) -> None: ...
