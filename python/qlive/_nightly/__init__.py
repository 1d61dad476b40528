"""`qlive-nightly`: updates the data, then writes the dated tables that bundles read."""
