"""`qlive-gateway`: serves miniQMT's quotes and one of its accounts to the daemon, over the protocol in gateway.proto.

`server` admits connections and passes each request on. `router` sends orders and cancels, `feed` sends quotes, and
`history_queries` answers for the calendar and past bars. Each of these three calls xtquant in a child process of its
own, because a call can hang for good. Only `sdk/` imports xtquant.

What the broker says comes back as `updates`. `tracker` decides which order each belongs to, and `blotter` saves the
change in the SQLite `record` and then reports it.
"""
