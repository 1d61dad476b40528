# yaml-language-server: $schema=../../contracts/schemas/strategy.schema.json
# Each month, hold 30 members of the CSI 300 that are calm, have fallen lately, and trade less than they used to.
universe: csi300
factors:
  volatility: {expression: "Std($close / Ref($close, 1), 60)", weight: -1}
  last_month: {expression: "$close / Ref($close, 20)", weight: -1}
  volume_trend: {expression: "Mean($volume, 20) / Mean($volume, 120)", weight: -0.5}
portfolio: {rule: top, count: 30, keep_within: 45}
schedule: monthly
band: 0.005
