"""The generated message classes, and how frames are written with them."""

import asyncio
from types import SimpleNamespace

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_tools import protoc
from support import REPOSITORY

from qlive._gateway import gateway_pb2
from qlive._gateway.connection import Connection, Subscribers


def test_the_generated_classes_are_those_of_the_contract(tmp_path):
    root, out = REPOSITORY / "contracts/proto", tmp_path / "descriptors"
    assert protoc.main(["protoc", f"-I{root}", f"-o{out}", "qlive/gateway/v1/gateway.proto"]) == 0
    (contract,) = FileDescriptorSet.FromString(out.read_bytes()).file
    generated = FileDescriptorProto.FromString(gateway_pb2.DESCRIPTOR.serialized_pb)
    # Generated code has its own path, and leaves out the JSON names that follow from the fields' names.
    contract.name = generated.name
    for message in generated.message_type:
        for field in message.field:
            field.json_name = (
                gateway_pb2.DESCRIPTOR.message_types_by_name[message.name].fields_by_name[field.name].json_name
            )
    assert generated == contract, "run scripts/generate-python-messages"


def test_a_connection_that_takes_no_frame_in_time_is_dropped(monkeypatch, caplog):
    monkeypatch.setattr("qlive._gateway.connection.SEND_SECONDS", 0)

    async def write():
        aborted = asyncio.Event()
        socket = SimpleNamespace(remote_address=None, transport=SimpleNamespace(abort=aborted.set))
        socket.send, socket.close = lambda frame: aborted.wait(), aborted.wait
        connection = Connection(socket)
        connection.send("heartbeat", {})
        await asyncio.wait_for(connection.write(), 60)
        return connection

    assert not asyncio.run(write()).is_open
    assert "is dropped: it took no frame" in caplog.text


def test_a_value_that_protobuf_cannot_hold_costs_only_its_frame(caplog):
    sent = []
    connection = Connection(SimpleNamespace(remote_address=None))
    connection.send_encoded = lambda frame: sent.append(gateway_pb2.GatewayFrame.FromString(frame))
    Subscribers([connection]).send("trade", {"quantity": 10**30})
    assert not sent and "the trade frame cannot be encoded" in caplog.text
    connection.answer(7, "history", {"bars": [{"volume": 10**30}]})
    connection.fail(8, "cut short \ud800")
    assert [frame.failure.id for frame in sent] == [7, 8]
    assert "the history frame cannot be encoded" in sent[0].failure.reason
    assert sent[1].failure.reason == "cut short ?"
