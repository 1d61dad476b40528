# yaml-language-server: $schema=../../contracts/schemas/strategy.schema.json
# Every 15 minutes, buy the stocks that are at least 0.8% under the average price of their last hour, up to 8 of them.
# What is bought today cannot be sold until tomorrow (T+1), so it keeps its place until then.
# This is the strategy of `qlive demo --intraday`. It shows how trading works, and is no advice.
universe: synthetic
factors:
  dip: Sum($vwap * $volume, 4) / Sum($volume, 4) / $close
portfolio: {rule: top, count: 8, min_score: 1.008}
schedule: 15min
band: 0.03
benchmark: SH000999
