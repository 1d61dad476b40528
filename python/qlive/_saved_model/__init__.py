"""Scores with a run's own pickled model, for the export and for each evening.

`archive` packs the pickles with the user's code. `scores` runs `worker` on them in a process of its own, on a data
folder that `past_data` has cut off at the day that is scored.
"""
