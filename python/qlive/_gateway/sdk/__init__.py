"""The child processes that call xtquant: `trader`, `quotes` and `history`."""
