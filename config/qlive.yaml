# The daemon's configuration. Relative paths start at this folder. Changes apply at the next start.
format_version: 1

# The data folder that strategies are scored from. Keep it updated each evening.
history: null
# `shares` or `lots`. It is needed only if `qlive doctor` says that the folder does not show its unit of volume.
history_volume_unit: null
# The minute bars of intraday strategies, if they are not in the `history` folder itself.
minute_folder: null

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

# Keeps the journal in PostgreSQL, where a standby can share it, as {url: 'postgres://qlive@127.0.0.1:5432/trading',
# password_file: FILE}. It also takes `schema`, one for each account, which is `qlive` by default.
postgres: null

# What a stop does with live orders that are working: `cancel` them, or `leave` them to the next daemon.
on_stop: cancel

monitoring:
  # Serves /metrics, /healthz and /readyz, on loopback only, as in 127.0.0.1:7803.
  listen: null
  # Fetched this often while the daemon is healthy, for a service that calls you when the fetching stops.
  heartbeat_url: null
  heartbeat_seconds: 60
  # When the readiness message goes out on trading days, in Beijing time.
  readiness_at: '08:45:00'

disk:
  # How many trading days of tapes are kept. Older ones are deleted. With null all are kept.
  tape_days: 60
  # The most that the tapes may take. With null that is 30000, or no limit if tape_days is null or over 60.
  tape_mb: null
  # With less than this free, a person is told.
  warn_free_mb: 5000
  # With less than this, everything is halted and taping stops, to leave room for the journal.
  min_free_mb: 300

# Ids of files in policies/. `cost`, `risk` and `execution` are the defaults for new instances.
policies:
  market: market_cn_v1
  as_of: as_of_standard_v1
  account: account_standard_v1
  cost: cost_retail_v1
  risk: risk_standard_v2
  execution: execution_standard_v1
  # A certificate counts only if it was proved under this one.
  gates: gates_standard_v1
  promotion: promotion_standard_v1

# For a machine with cores to spare. With `spin` the engine's thread never sleeps, which takes a whole core and saves
# its waking. `core` pins it to one, counted from 0.
engine:
  spin: false
  core: null

feed:
  # Where quotes come from: `gateway`, or for paper trading without a broker `tencent`, `sina` or `tdx`.
  source: gateway
  # Another scheme, host and port for a public source.
  url: null

history_source:
  # `tushare`, `tdx` or `tencent`. The daemon then fetches each new day itself, and never writes to `history`.
  source: null
  # Another scheme, host and port for it.
  url: null
  # A file with Tushare's token. Without it, the token is the environment's TUSHARE_TOKEN.
  token_file: null

# A program and its arguments, as [qlive-nightly], that the daemon starts each evening for bundles with dated tables.
nightly: null
