# yaml-language-server: $schema=../../contracts/schemas/strategy.schema.json
# Each week, weigh a reversal score against risk and costs, and stay near equal weights in the CSI 300.
universe: csi300
factors:
  reversal: Ref($close, 20) / $close - 1
portfolio:
  rule: optimiser
  max_active_weight: 0.02
  max_turnover: 0.3
schedule: weekly
