"""Decides who may connect, and hands each request to the part that serves it."""

import asyncio
import hmac
import logging
from contextlib import suppress

from google.protobuf.message import Message
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from . import frames, incoming
from .connection import Connection, Subscribers
from .feed import QuoteFeed
from .gateway_pb2 import Cancel, Follow, Place, QueryAccount, QueryCalendar, QueryHistory, Subscribe
from .history_queries import HistoryQueries
from .incoming import BadRequest
from .record import Unwritable
from .router import OrderRouter

SUBSCRIBE_SECONDS = 5
MAX_UNSUBSCRIBED = 32

log = logging.getLogger(__name__)


class Server:
    def __init__(
        self,
        token: str,
        can_follow: bool,
        subscribers: Subscribers,
        feed: QuoteFeed,
        history: HistoryQueries,
        router: OrderRouter | None,
    ) -> None:
        self._token = token.encode()
        self._can_follow = can_follow
        self._subscribers = subscribers
        self._feed = feed
        self._history = history
        self._router = router
        # These connections have not subscribed yet. The oldest is first.
        self._unsubscribed: dict[Connection, None] = {}

    async def handle(self, socket: ServerConnection) -> None:
        connection = Connection(socket)
        epoch = self._router.record.epoch if self._router else 0
        greeting = {"protocol_version": frames.PROTOCOL_VERSION, "name": "qlive-gateway", "epoch": epoch}
        connection.send("greeting", greeting | {"can_follow": self._can_follow})
        writer = asyncio.create_task(connection.write())
        try:
            with suppress(ConnectionClosed):
                await self._receive_subscribe(socket, connection)
                while connection.is_open:
                    self._receive(connection, await socket.recv())
                    # Frames that have already arrived are handed over without a pause, which would starve the rest.
                    await asyncio.sleep(0)
                await writer
        finally:
            if connection in self._subscribers:
                log.info("%s has gone", connection.peer)
            connection.is_open = connection.is_trading = False
            self._subscribers.discard(connection)
            self._feed.update_wanted()
            writer.cancel()

    async def _receive_subscribe(self, socket: ServerConnection, connection: Connection) -> None:
        # The oldest gives way, so that idle connections cannot lock the daemon out.
        if len(self._unsubscribed) >= MAX_UNSUBSCRIBED:
            oldest = next(iter(self._unsubscribed))
            del self._unsubscribed[oldest]
            oldest.drop("too many connections have not subscribed")
        self._unsubscribed[connection] = None
        try:
            request = incoming.decode(await asyncio.wait_for(socket.recv(), SUBSCRIBE_SECONDS))
            if not isinstance(request, Subscribe):
                raise BadRequest("the first frame must be subscribe")
            if connection.is_open:
                self._admit(connection, request)
        except asyncio.TimeoutError:
            connection.refuse(f"no subscribe within {SUBSCRIBE_SECONDS} seconds")
        except BadRequest as error:
            connection.refuse(str(error))
        finally:
            self._unsubscribed.pop(connection, None)

    def _admit(self, connection: Connection, request: Subscribe) -> None:
        if not hmac.compare_digest(request.token.encode(), self._token):
            raise BadRequest("the token is wrong")
        if request.epoch:
            self._hand_over(request)
        is_traded = any(other.is_trading for other in self._subscribers)
        connection.is_trading = request.epoch > 0
        connection.wants_quotes = not request.without_quotes
        self._subscribers.add(connection)
        log.info("%s %s", connection.peer, f"trades in epoch {request.epoch}" if request.epoch else "reads")
        connection.send("welcome", {"account": self._router.account if self._router else "", "is_traded": is_traded})
        if self._router:
            connection.send("broker", self._router.status())
        if connection.wants_quotes:
            self._feed.catch_up(connection)

    def _hand_over(self, request: Subscribe) -> None:
        router = self._require_router()
        if request.account != router.account:
            raise BadRequest(f"this gateway trades account {router.account}, not {incoming.quoted(request.account)}")
        if request.epoch < router.record.epoch:
            raise BadRequest(f"epoch {request.epoch} is older than {router.record.epoch}: a newer daemon has traded")
        try:
            router.record.raise_epoch(request.epoch)
        except Unwritable as error:
            raise BadRequest(str(error)) from None
        for other in self._subscribers:
            if other.is_trading:
                other.refuse(f"another connection trades now, in epoch {request.epoch}")
        router.on_new_daemon()

    def _require_router(self) -> OrderRouter:
        if not self._router:
            raise BadRequest("this gateway has only quotes, as it was started with --quotes-only")
        return self._router

    def _receive(self, connection: Connection, message: str | bytes) -> None:
        if not connection.is_open:
            return
        request = None
        try:
            request = incoming.decode(message)
            if connection.is_trading:
                self._require_router().on_daemon_frame()
            self._dispatch(connection, request)
        except BadRequest as error:
            connection.fail(getattr(request, "id", 0), str(error))

    def _dispatch(self, connection: Connection, request: Message | None) -> None:
        match request:
            case Subscribe():
                raise BadRequest("this connection has subscribed already")
            case Place() | Cancel() if not connection.is_trading:
                raise BadRequest("this connection only reads; subscribe with an epoch to trade")
            case Place():
                self._require_router().place(request)
            case Cancel():
                self._require_router().cancel(request.client_id)
            case Follow() if not self._can_follow:
                raise BadRequest("this gateway sends every quote, as it was started with --all-quotes")
            case Follow() if not connection.wants_quotes:
                raise BadRequest("this connection subscribed without quotes")
            case Follow():
                self._feed.follow(connection, incoming.followed_symbols(request))
            case QueryAccount():
                self._require_router().query(connection, request)
            case QueryCalendar() | QueryHistory():
                self._history.query(connection, request)
