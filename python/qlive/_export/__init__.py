"""`qlive-export`: turns a Qlib or RD-Agent run into a folder of plain files for `qlive import`.

`source` finds the run and reads it into a `Research`, after `refusals` has named what parity would refuse. `tables`
gives each feature that came from a file an expression or a dated table, `folder` writes the files, and `check` scores
the test period again from those files alone. A model with no export goes through `packing` and `score_proof` instead.
"""
