"""The Python side of qlive. `qlive.client` and `qlive.strategy` are public, and `_` modules are internal."""
