# Wide limits that let a research run trade at its own capital. Replays and the demo use them.
id: risk_research_v1
kind: risk
rules:
  max_order_value: "1000000000"
  max_position_weight: "1"
  max_quote_age_seconds: 60
