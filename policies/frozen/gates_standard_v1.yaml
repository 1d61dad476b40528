# How close a replay must come to its research run. A value passes within relative x the run's value + absolute.
id: gates_standard_v1
kind: gates
rules:
  # Allows for the few operators whose last bits depend on the processor. What matters shows in the scores.
  features: {relative: 1.0e-6, absolute: 2.0e-5}
  scores: {relative: 1.0e-9, absolute: 1.0e-12}
  orders: {relative: 1.0e-9, absolute: 0}
  equity: {relative: 1.0e-9, absolute: 0}
