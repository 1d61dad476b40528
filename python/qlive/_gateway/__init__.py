"""`qlive-gateway`: miniQMT behind the gateway protocol. Only `sdk` imports xtquant, and only in child processes."""
