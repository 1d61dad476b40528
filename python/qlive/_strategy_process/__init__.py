"""The process in which qlive runs a user's strategy class. `strategy.proto` describes its calls."""
