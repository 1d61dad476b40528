"""Writes a network whose score is the sum of one feature over three days."""

import onnx

onnx.save(
    onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        total (float[rows, 3, 1] days) => (float[rows] score) <int64[2] axes = {1, 2}> {
            score = ReduceSum<keepdims = 0>(days, axes)
        }
    """),
    "model.onnx",
)
