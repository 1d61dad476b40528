# Trades in step with each stock's own volume, whatever price the research run dealt at.
id: execution_vwap_v1
kind: execution
rules:
  open: &all_day
    # A small line has fewer slices, since each order pays the minimum commission.
    sells: &slices {from: "09:30:00", algorithm: {vwap: {max_slices: 48, min_slice_value: "20000"}}}
    buys: *slices
    # The slices end here, and what is left crosses the spread or joins the closing auction.
    remainder: {cross_from: "14:50:00"}
    until: "15:00:00"
  close: *all_day
  # How long buys wait, in continuous trading, for sells that have not finished.
  funding_wait_seconds: 180
  # How far past the quoted price an order's limit reaches. The cage and the day's limits still bind.
  continuous_margin: "0.01"
  auction_margin: "0.02"
  # An order that the market has left behind for this long is cancelled and priced again.
  reprice_after_seconds: 20
  max_orders_per_line: 200
  # After the broker rejects an order, or somebody else cancels it, its line waits. After this many it gives up.
  refusal_wait_seconds: 5
  max_refusals_per_line: 3
  # An approval covers prices this far from the plan's. It spans a main board's daily limits.
  approval_band: "0.105"
  paper:
    # The most that paper orders take of the volume of an auction, or of the trades that pass their price.
    volume_share: "0.5"
    # Paper fills do not change the real book, so what they took from a level stays taken for this long.
    book_refill_seconds: 30
