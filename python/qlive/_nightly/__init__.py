"""`qlive-nightly`: updates the data, then writes the dated tables that bundles read.

`bundles` lists those tables. `attempt` computes each with a factor's code or a saved model, or takes it from the user's
file. It has `readiness` and `drift` check the table, and writes it to the `store`. `cli` repeats the attempt until it
succeeds or the next trading day begins.
"""
