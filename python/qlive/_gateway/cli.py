"""The `qlive-gateway` command."""

import argparse
import importlib.util
import ipaddress
import ssl
import sys
from pathlib import Path
from typing import NoReturn

from .. import _arguments
from .._errors import BadInput, Failure, exit_code
from .._files import read_text

MIN_TOKEN_CHARACTERS = 16


def address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    try:
        if 0 <= int(port) <= 65535:
            return str(ipaddress.ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))), int(port)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text} is not an IP address and a port, such as 127.0.0.1:7801")


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(
        prog="qlive-gateway",
        description="Serve miniQMT's quotes and one of its accounts to a qlive daemon, until stopped with Ctrl-C. "
        "Programme trading must be reported to the broker first.",
        epilog="Exit 0: stopped; 2: bad input; 3: another failure.",
        allow_abbrev=False,
    )
    add = command.add_argument
    path = _arguments.path
    add("--token-file", required=True, type=path, metavar="FILE", help="holds the secret that each connection gives")
    add("--account", metavar="ID", help="the cash account to trade")
    add("--userdata", type=_arguments.folder, metavar="DIR", help="the terminal's userdata_mini folder")
    add("--state", type=path, metavar="DIR", help="where the gateway keeps its record of the account's orders")
    add("--quotes-only", action="store_true", help="serve no account, for paper trading")
    add("--all-quotes", action="store_true", help="send a daemon the whole market, not only the instruments in use")
    add("--listen", type=address, default="127.0.0.1:7801", metavar="IP:PORT", help="default: %(default)s")
    add("--tls-cert", type=path, metavar="FILE", help="a PEM certificate chain; needed off loopback")
    add("--tls-key", type=path, metavar="FILE", help="its PEM private key, with no password")
    text = "cancel this gateway's working orders once the daemon has been silent so long (default: %(default)s)"
    add("--cancel-after", type=_arguments.seconds, default=30, metavar="SECONDS", help=text)
    return command


def main(argv: list[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    return exit_code(lambda: _gateway(arguments))


def _gateway(arguments: argparse.Namespace) -> int:
    for name in ("account", "userdata", "state"):
        if arguments.quotes_only and getattr(arguments, name):
            raise BadInput(f"--{name}", "it has no use with --quotes-only; leave one of them out")
        if not arguments.quotes_only and not getattr(arguments, name):
            raise BadInput(f"--{name}", "it is missing; give --account, --userdata and --state, or --quotes-only")
    token = _token(arguments.token_file)
    tls = _tls(arguments.tls_cert, arguments.tls_key)
    if not tls and not ipaddress.ip_address(arguments.listen[0]).is_loopback:
        raise BadInput("--listen", "off loopback the token and the orders need TLS; give --tls-cert and --tls-key")
    for package in ("websockets", "xtquant", "google.protobuf"):
        if not _is_installed(package):
            raise Failure(sys.executable, f"{package} is not installed; install qlive with its `gateway` extra")
    from . import service
    from .router import AccountSettings

    settings = AccountSettings(arguments.account, arguments.userdata, arguments.state, arguments.cancel_after)
    host, port = arguments.listen
    endpoint = service.Endpoint(host, port, tls, token, can_follow=not arguments.all_quotes)
    service.run(endpoint, None if arguments.quotes_only else settings)
    return 0


def _is_installed(package: str) -> bool:
    try:
        return importlib.util.find_spec(package) is not None
    except ModuleNotFoundError:
        # Looking for a dotted name imports its parent.
        return False


def _token(path: Path) -> str:
    token = read_text(path).strip()
    if len(token) < MIN_TOKEN_CHARACTERS or not token.isprintable():
        raise BadInput(path, f"the token must be one line of at least {MIN_TOKEN_CHARACTERS} characters")
    return token


def _tls(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if not certificate and not key:
        return None
    if not certificate or not key:
        raise BadInput("--tls-key" if certificate else "--tls-cert", "it is missing; TLS needs both files")
    for path in (certificate, key):
        if not path.is_file():
            raise BadInput(path, "no such file")

    def refuse_password() -> NoReturn:
        raise BadInput(key, "the key has a password, which nobody is there to type after a restart")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, refuse_password)
    except ssl.SSLError as error:
        raise BadInput(certificate, f"with {key}, it is not a PEM certificate and its key ({error.reason})") from None
    return context
