"""Serves one client on loopback, until standard input closes."""

from __future__ import annotations

import hmac
import os
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from . import strategy_pb2, user_class

_SERVICE = "qlive.strategy.v1.Strategy"
_MAX_REQUEST_BYTES = 1 << 29


def _handler(method: Callable[[Any], Any], request_type: Any, token: str) -> Any:
    def handle(request: Any, context: Any) -> Any:
        given = dict(context.invocation_metadata()).get("authorization", "")
        if not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
        try:
            return method(request)
        except user_class.StrategyError as error:
            cause = str(error)
        # A strategy that calls `sys.exit` has failed like any other.
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            cause = user_class.describe_error(error)
        context.abort(grpc.StatusCode.ABORTED, cause[:1000])

    return grpc.unary_unary_rpc_method_handler(
        handle,
        request_deserializer=request_type.FromString,
        response_serializer=lambda answer: answer.SerializeToString(),
    )


def main() -> None:
    token = sys.stdin.readline().strip()
    methods = {
        "Describe": _handler(user_class.describe, strategy_pb2.Code, token),
        "Decide": _handler(user_class.decide, strategy_pb2.DecideRequest, token),
    }
    options = [("grpc.max_receive_message_length", _MAX_REQUEST_BYTES), ("grpc.so_reuseport", 0)]
    handlers = [grpc.method_handlers_generic_handler(_SERVICE, methods)]
    server = grpc.server(ThreadPoolExecutor(1), handlers=handlers, options=options)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"port {port}", flush=True)
    # Nobody reads standard output from here on, so what the strategy prints goes to the log.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdout = sys.stderr
    try:
        sys.stdin.read()
    finally:
        # A strategy that hangs would keep an orderly exit waiting.
        os._exit(0)


if __name__ == "__main__":
    main()
