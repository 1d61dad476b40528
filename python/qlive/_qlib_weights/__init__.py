"""What a Qlib strategy finds around it when `qlive.qlib_weights` runs it for one day."""
