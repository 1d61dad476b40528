# Limits for a strategy that decides many times a day. It may turn its whole portfolio over, and a fund that can be sold on
# the day of purchase more than once. Its orders and cancels stay under the account policy's `rate`, which is below the
# exchanges' thresholds for high-frequency trading. Weights are shares of the instance's equity, and count working orders.
# null switches a limit off.
id: risk_intraday_v1
kind: risk
rules:
  # In CNY, and in shares. A larger line is split into several orders.
  max_order_value: "1000000"
  max_order_shares: 500000
  # How far an order's price may reach past the last trade, or past an auction's indicative price.
  max_price_deviation: "0.05"
  # Counted in trading time, so that lunch does not age a quote.
  max_quote_age_seconds: 60

  # These four hold back only buys.
  max_position_weight: "0.25"
  # By the market policy's names of boards.
  max_board_weight: {star: "0.5", bse: "0.2"}
  # An instrument whose industry is not known belongs to none.
  max_industry_weight: "0.5"
  max_gross_exposure: "1"

  # A day's buys plus its sells, over equity. The second is for the first day that it trades with a new bundle or
  # more capital. Stops and flattening are exempt from these, from the share of volume and from the cancel ratio.
  max_daily_turnover: "4"
  max_build_turnover: "4"
  # Of the name's volume so far today, for all instances of the account together. A larger line goes out in parts.
  max_volume_share: "0.25"
  max_working_orders: 200
  # Once it has sent this many orders in a day, it stops sending and repricing above this share of cancels.
  max_cancel_ratio: {ratio: "0.5", from_orders: 200}
  # The same order from another line within this time is taken for a mistake.
  duplicate_seconds: 5

  # Names that are never bought, as in [SH600000, 000001.SZ], and the only ones that are. Selling is always allowed.
  blacklist: []
  stock_pool: null
  # ST, *ST and delisting stocks. They also need the broker's permission.
  buy_risk_warning: false
  # In calendar days.
  min_days_listed: 30
  # For a name that is forbidden, or of which one lot is too dear. `skip` leaves its cash idle.
  # `{substitute: {most: 20}}` buys the next best instead, for up to that many names a plan.
  unbuyable: skip

  # A plan that may trade more than this many CNY needs the approval of two users.
  two_people_above: null
  stay_auto_after_retraining: false

  # A breach alerts, demotes an `auto` instance, and throws its switch: reduce_only, halt, flatten or null.
  monitors:
    daily_loss: {limit: "0.05", switch: reduce_only}
    # A daily loss that exceeds the market's own fall by no more than this is no breach. It alerts, and stops buying
    # for that day. The market's fall is the median of the quoted stocks that the instance does not hold.
    max_loss_beyond_market: "0.03"
    drawdown: {limit: "0.15", switch: reduce_only}
    # The daily loss that the instance's own returns stayed within, on `confidence` of the days.
    value_at_risk: {limit: "0.04", switch: null}
    # Yearly.
    volatility: {limit: "0.45", switch: null}
    # These six are measured each evening, as `qlive health` shows them.
    # The share of the research run's rank IC that is lost, and of its useful factors that have decayed.
    ic_decay: {limit: "0.75", switch: null}
    factor_decay: {limit: "0.5", switch: null}
    # The share of scores, and of the median feature's values, that has moved to other deciles.
    score_drift: {limit: "0.4", switch: null}
    feature_drift: {limit: "0.4", switch: null}
    # The rise in the share of feature values that are missing.
    missing_data: {limit: "0.1", switch: null}
    # Yearly, against its shadow book.
    tracking_error: {limit: "0.2", switch: null}
    # The days behind all but daily_loss and drawdown.
    # With fewer than min_days they say nothing.
    window_days: 60
    min_days: 20
    confidence: "0.95"

  # What else takes an instance from `auto` to `approve`.
  demote_on:
    # Of trading time. The feed is stale once nothing at all has been quoted for a minute.
    stale_feed_seconds: 120
    disagreement: true
    rejects_in_a_row: 5

  # Off, since research did not test them. The first two are measured from the mean price paid, as in "0.08", and
  # the third from the highest price since.
  stops:
    stop_loss: null
    take_profit: null
    trailing_stop: null
    # Lets a stop sell at stage `approve` with nobody asked.
    sell_without_approval: false

  # What `qlive feedback` asks research for, where the instance has fallen short.
  objectives: {max_drawdown: "0.1", max_slippage_cost: "0.001", min_annual_return: "0.1"}
