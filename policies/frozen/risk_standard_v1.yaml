# Limits for an individual's account.
id: risk_standard_v1
kind: risk
rules:
  # In CNY. A larger line is split into several orders.
  max_order_value: "1000000"
  # One name's share of the instance's equity after a buy, counting working orders.
  max_position_weight: "0.25"
  # Counted in trading time, so that lunch does not age a quote.
  max_quote_age_seconds: 60
