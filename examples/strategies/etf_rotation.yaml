# yaml-language-server: $schema=../../contracts/schemas/strategy.schema.json
# Each week, hold the two funds that rose most over 20 days. A fund that fell is not held, so its place stays in cash.
universe: [SH510300, SH510500, SH510880, SH512480, SH513100, SH513500, SH515050, SH515220, SH518880, SZ159928]
factors:
  momentum: $close / Ref($close, 20) - 1
portfolio: {rule: top, count: 2, min_score: 0}
schedule: weekly
benchmark: SH510300
