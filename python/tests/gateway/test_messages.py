"""The generated message classes, and how frames are read into them."""

import json

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_tools import protoc
from support import REPOSITORY

from qlive._gateway import gateway_pb2, incoming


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


@pytest.mark.parametrize("field", ["limit_price", "quantity"])
@pytest.mark.parametrize("value", [True, "1_0", "\uff11", "inf", [1]])
def test_what_only_python_takes_for_a_number_is_refused(field, value):
    with pytest.raises(incoming.BadRequest, match=f"place.{field}"):
        incoming.decode(json.dumps({"place": {field: value}}))
