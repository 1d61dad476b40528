"""Who gets in, and that nobody else disturbs the trading connection."""

import socket
import ssl

import pytest
import trustme
from fake_broker import ACCOUNT, BUY
from rig import DAY, TOKEN, encoded, until
from websockets.client import ClientProtocol
from websockets.exceptions import InvalidStatus
from websockets.uri import parse_uri

from qlive._gateway import cli

UNREADABLE = [
    ('{"subscribe": {"token": "' + TOKEN + '"}}', "speaks protobuf"),
    (b'{"heartbeat": {}}', "not a DaemonFrame"),
    (encoded("subscribe", token=TOKEN)[:-1], "not a DaemonFrame"),
    (encoded("cancel", client_id="ab").replace(b"ab", b"\xff\xff"), "not a DaemonFrame"),
    # Each of these bytes opens a group within the last.
    (b"\x7b" * 200_000, "not a DaemonFrame"),
]
# This is an empty message in field 15, which no frame of the daemon has yet.
LATER_KIND = b"\x7a\x00"


def assert_undisturbed(rig, daemon):
    daemon.working("undisturbed")
    assert rig.terminal.remarks == ["undisturbed"]
    assert [status.is_ready for status in daemon.all("broker")].count(True) == 1


def test_a_stranger_gets_nothing_but_a_refusal(rig, daemon):
    trading = {"epoch": 9, "account": ACCOUNT}
    wrong_tokens = ("", TOKEN[:-1], TOKEN + "x", TOKEN.upper(), "密码")
    firsts = [
        *UNREADABLE,
        *((encoded("subscribe", **trading, token=token), "token is wrong") for token in wrong_tokens),
        *((encoded(kind), "must be subscribe") for kind in ("heartbeat", "place", "query_account")),
        (LATER_KIND, "must be subscribe"),
        (b"", "must be subscribe"),
    ]
    for first, reason in firsts:
        stranger = rig.connect()
        stranger.socket.send(first)
        until(stranger.is_closed)
        assert reason in stranger.expect("refusal").reason
        assert {frame.WhichOneof("body") for frame in stranger.frames} <= {"greeting", "heartbeat", "refusal"}
    with pytest.raises(InvalidStatus, match="403"):
        rig.connect(origin="http://127.0.0.1")
    with socket.create_connection(("127.0.0.1", rig.port)) as raw:
        raw.sendall(b"\x16\x03\x01 not a handshake\r\n\r\n")
        assert b"101" not in raw.recv(100)
    assert_undisturbed(rig, daemon)


def test_a_bad_frame_gets_a_failure_and_the_connection_goes_on(rig, daemon):
    for frame, _ in UNREADABLE:
        daemon.socket.send(frame)
    daemon.socket.send(LATER_KIND)
    daemon.send("subscribe", token=TOKEN)
    daemon.expect("failure", reason="this connection has subscribed already")
    for failure, (_, reason) in zip(daemon.all("failure", id=0)[:-1], UNREADABLE, strict=True):
        assert reason in failure.reason
    assert_undisturbed(rig, daemon)


def test_a_field_of_a_later_version_is_ignored(rig, daemon):
    daemon.socket.send(encoded("query_account", id=2**64 - 1) + LATER_KIND)
    assert daemon.expect("account", id=2**64 - 1).cash == "1000000.00"


def test_a_reader_cannot_trade_and_an_oversized_frame_ends_only_its_connection(rig, daemon):
    reader = rig.reader()
    reader.place("sneaked")
    reader.send("cancel", client_id="undisturbed")
    until(lambda: len(reader.all("failure")) == 2)
    assert all("only reads" in failure.reason for failure in reader.all("failure"))
    for client in (reader, rig.connect()):
        client.socket.send(" " * (2**20 + 1))
        until(client.is_closed)
        assert client.socket.close_code == 1009
    assert_undisturbed(rig, daemon)


def test_idle_strangers_are_dropped_and_cannot_lock_anyone_out(rig, daemon):
    strangers = [rig.connect() for _ in range(40)]
    mute = socket.create_connection(("127.0.0.1", rig.port), timeout=60)
    assert rig.reader().account().cash == "1000000.00"
    until(strangers[0].is_closed)
    until(lambda: all(stranger.is_closed() for stranger in strangers), rig.clock)
    assert "no subscribe" in strangers[-1].expect("refusal").reason
    with mute:
        assert mute.recv(100) == b""
    assert_undisturbed(rig, daemon)


def test_a_reader_that_does_not_read_is_dropped(rig, daemon):
    for _ in range(300):
        rig.broker.place("600000.SH", BUY, 1, 10).message = "原因" * 150
    protocol = ClientProtocol(parse_uri(rig.url))
    protocol.send_request(protocol.connect())
    with socket.create_connection(("127.0.0.1", rig.port)) as raw:
        raw.sendall(b"".join(protocol.data_to_send()))
        protocol.receive_data(raw.recv(4096))
        protocol.send_binary(encoded("subscribe", token=TOKEN))
        for round_number in range(16):
            for number in range(16):
                protocol.send_binary(encoded("query_account", id=16 * round_number + number))
            raw.sendall(b"".join(protocol.data_to_send()))
            assert len(daemon.account().orders) == 300
            if "is dropped" in rig.log():
                break
        until(lambda: "does not read" in rig.log())
    assert_undisturbed(rig, daemon)


def test_tls_serves_those_who_trust_the_certificate(rig):
    authority, pem = trustme.CA(), rig.folder / "gateway.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    rig.start("--tls-cert", pem, "--tls-key", pem)
    with pytest.raises(ssl.SSLCertVerificationError):
        rig.connect()
    daemon = rig.connect(ssl=ssl.create_default_context(cadata=authority.cert_pem.bytes().decode()))
    daemon.send("subscribe", token=TOKEN, epoch=1, account=ACCOUNT)
    daemon.becomes(True)
    assert_undisturbed(rig, daemon)


def test_quotes_only_never_touches_the_trader(rig):
    rig.market.list("600000.SH")
    rig.start("--quotes-only")
    reader, trader = rig.reader(), rig.connect()
    trader.send("subscribe", token=TOKEN, epoch=1, account=ACCOUNT)
    assert "only quotes" in trader.expect("refusal").reason
    assert "only quotes" in reader.ask("account").reason
    assert reader.instruments()["SH600000"].day == DAY
    reader.expect("heartbeat")
    assert reader.expect("welcome").account == "" and not reader.all("broker")
    assert not rig.terminal.sessions


@pytest.mark.parametrize(
    ("flags", "token", "message"),
    [
        ("--quotes-only", None, "token: No such file"),
        ("--quotes-only", b"short", "at least 16 characters"),
        ("--quotes-only", TOKEN.encode() + b"\xff", "damaged character"),
        ("--quotes-only --listen 0.0.0.0:7801", f"{TOKEN}\r\n".encode("utf-16"), "--listen: off loopback"),
        ("--quotes-only", f"{TOKEN}\n{TOKEN}".encode(), "one line"),
        ("--account 1 --userdata .", TOKEN.encode(), "--state: it is missing"),
        ("--quotes-only --account 1", TOKEN.encode(), "--account: it has no use"),
        ("--quotes-only --listen 0.0.0.0:7801", f"{TOKEN}\r\n".encode("utf-8-sig"), "--listen: off loopback"),
        ("--quotes-only --listen [::]:7801", TOKEN.encode(), "--listen: off loopback"),
        ("--quotes-only --tls-cert token", TOKEN.encode(), "--tls-key: it is missing"),
        ("--quotes-only --tls-cert token --tls-key none", TOKEN.encode(), "none: no such file"),
        ("--quotes-only --tls-cert token --tls-key token", TOKEN.encode(), "not a PEM certificate"),
    ],
)
def test_bad_flags_are_named(tmp_path, monkeypatch, capsys, flags, token, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("qlive._gateway.service.run", lambda *arguments: pytest.fail("it would have started"))
    if token:
        (tmp_path / "token").write_bytes(token)
    assert cli.main(["--token-file", "token", *flags.split()]) == 2
    error = capsys.readouterr().err
    assert message in error and TOKEN not in error
