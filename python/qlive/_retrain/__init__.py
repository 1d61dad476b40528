"""`qlive-retrain`: trains an instance's model again on the newest data, and leaves the replacement to a person.

`dates` moves the workflow's periods, and `relocation` lets it run in a new folder. `cli` runs `qrun`, the export and
parity through `program`, and `comparison` holds the result against the running bundle.
"""
