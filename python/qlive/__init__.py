"""The Python side of qlive. Its commands are `qlive-export` and `qlive-nightly`; `_` modules are internal."""
