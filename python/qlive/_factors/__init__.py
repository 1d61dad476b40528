"""Runs and checks generated factor code, for the export and for each evening."""
