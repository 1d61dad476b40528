# The daemon's configuration. Relative paths start at this folder. Changes apply at the next start.
format_version: 1

# The data folder that strategies are scored from. Keep it updated each evening.
history: null

gateway:
  # Where quotes come from and live orders go: ws:// on this machine, wss:// on another.
  url: ws://127.0.0.1:7801
  # A file with the token that the gateway asks for, if it asks for one.
  token_file: null
  # `host` for a real market. `gateway` follows a simulated gateway's clock.
  clock: host
  # The broker's account that live instances trade, in quotes. Without it no order ever reaches a broker.
  account: null
  # For wss://, a PEM file with the gateway's own certificate or its issuer's. Without it public issuers are trusted.
  ca_file: null

control:
  # The gRPC service, on loopback only. Port 0 takes a free port, which the command line finds by itself.
  listen: 127.0.0.1:0

console:
  # The web console. With port 0, `qlive console` finds it. Any address but loopback needs `tls`.
  listen: 127.0.0.1:0
  # {certificate_file: FILE, key_file: FILE}, both PEM.
  tls: null
  # The names and addresses by which browsers reach it, besides localhost and the one above.
  hosts: []

# Webhooks, each as {format: wecom, url: 'https://...', language: zh}. The formats are wecom, dingtalk, feishu, slack
# and json. DingTalk and Feishu also take the bot's signing `secret`.
alerts: []

# A copy of fills, orders, equity and more for dashboards, as {url: 'http://127.0.0.1:9000'}. It also takes `prefix`
# for the tables' names, `quotes: true`, and `credentials_file`, which holds user:password.
questdb: null

# Ids of files in policies/. `cost`, `risk` and `execution` are the defaults for new instances.
policies:
  market: market_cn_v1
  as_of: as_of_standard_v1
  account: account_standard_v1
  cost: cost_retail_v1
  risk: risk_standard_v1
  execution: execution_standard_v1
  # A certificate counts only if it was proved under this one.
  gates: gates_standard_v1
  promotion: promotion_standard_v1

# For a machine with cores to spare. With `spin` the engine's thread never sleeps, which takes a whole core and saves
# its waking. `core` pins it to one, counted from 0.
engine:
  spin: false
  core: null
