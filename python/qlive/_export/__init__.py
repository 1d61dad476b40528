"""`qlive-export`: from a research run to the plain folder that `qlive import` reads."""
