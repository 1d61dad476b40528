//! Lays `qlive --help` out by task, and gives the main commands their examples.

use clap::Command;

/// Each heading with its commands. A newcomer needs only the first group.
pub(super) const GROUPS: &[(&str, &str)] = &[
    ("Start here", "demo paper backtest parity init run deploy console status"),
    ("Prepare data and strategies", "data quote import factors replay algorithms"),
    ("Trade each day", "targets mandate plans approve reject shrink halt resume basket trades"),
    ("See what happened", "orders fills positions equity movements why audit"),
    ("Promote and change an instance", "gates stage go-live acknowledge capital replace rollback retire policies"),
    ("Reconcile with the broker", "account settle adopt adjust"),
    ("Compare with research, and feed back", "gap slippage health feedback deliver deliveries research"),
    ("Look after a home", "doctor backup restore users alerts gateway questdb completions"),
];

/// Each command with the lines that its own `--help` ends with.
pub(super) const EXAMPLES: &[(&str, &[&str])] = &[
    ("demo", &["qlive demo", "qlive demo --home demo-home --headless --stage auto --days 60"]),
    ("paper", &["qlive paper export --data cn_data --capital 2000000 --feed tencent"]),
    ("quote", &["qlive quote SH600519 SZ000001 --source tencent"]),
    ("parity", &["qlive parity export --data cn_data --capital 2000000 --out dossier"]),
    ("backtest", &["qlive backtest rotation.yaml --data etf_data --capital 500000 --out backtest"]),
    ("targets", &["qlive targets alpha weights.csv"]),
    ("init", &["qlive init --data cn_data", "qlive init --data cn_data --simulated --home rehearsal"]),
    ("run", &["qlive run", "qlive run --home rehearsal"]),
    (
        "deploy",
        &["qlive deploy export --name alpha --capital 2000000 --venue paper --stage approve --certificate dossier"],
    ),
    ("console", &["qlive console --home demo-home"]),
    ("status", &["qlive status", "qlive status --json"]),
    (
        "data",
        &[
            "qlive data sync --source tushare --out cn_data",
            "qlive data import bars.csv --out cn_data",
            "qlive data show cn_data SH600000",
        ],
    ),
    ("import", &["qlive import export --out bundle"]),
    ("replay", &["qlive replay bundle --data cn_data --rules exchange --capital 2000000 --out results"]),
    ("plans", &["qlive plans", "qlive plans alpha-20260105"]),
    ("mandate", &["qlive mandate alpha", "qlive mandate alpha --turnover 1.5 --loss 0.01 --approve"]),
    ("approve", &["qlive approve alpha", "qlive approve alpha-20260105 --line 1,2"]),
    ("reject", &["qlive reject alpha-20260105 --line 4"]),
    ("shrink", &["qlive shrink alpha-20260105 --line 3 --quantity 500", "qlive shrink alpha-20260105 --percent 50"]),
    ("halt", &["qlive halt", "qlive halt --instance alpha --strength flatten"]),
    ("resume", &["qlive resume", "qlive resume --instance alpha"]),
    ("trades", &["qlive trades add alpha buy 600000 1000 10.52", "qlive trades import alpha statement.xls"]),
    ("fills", &["qlive fills --instance alpha --day 2026-01-05"]),
    ("why", &["qlive why E1N1"]),
    ("stage", &["qlive stage alpha auto", "qlive stage alpha approve --certificate dossier"]),
    ("go-live", &["qlive go-live alpha --name alpha-live --capital 500000"]),
    ("gap", &["qlive gap alpha", "qlive gap alpha --step fees"]),
    ("backup", &["qlive backup --out backup-0105"]),
    ("restore", &["qlive restore backup-0105 --home restored"]),
];

/// clap lists commands in one block, so the template leaves that block out and shows our own list in its place.
fn template(program: &Command) -> String {
    let header = program.get_styles().get_header();
    let options = format!("{header}Options:{header:#}");
    ["{about-with-newline}\n{usage-heading} {usage}{after-help}\n", &options, "{options}"].join("\n")
}

pub(super) fn organise(mut program: Command) -> Command {
    for (name, lines) in EXAMPLES {
        let style = *program.get_styles().get_header();
        let examples = format!("{style}Examples:{style:#}\n  {}", lines.join("\n  "));
        program = program.mut_subcommand(name, |command| command.after_help(examples));
    }
    let list = list_by_task(&program);
    let template = template(&program);
    program.help_template(template).after_help(list)
}

fn list_by_task(program: &Command) -> String {
    let header = program.get_styles().get_header();
    let literal = program.get_styles().get_literal();
    let width = program.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or_default();
    let mut lines = vec![format!("{header}Commands:{header:#}")];
    for (heading, names) in GROUPS {
        lines.push(format!("\n {header}{heading}{header:#}"));
        for name in names.split(' ') {
            let about = program.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
            lines.push(format!("  {literal}{name:width$}{literal:#}  {}", about.unwrap_or_default()));
        }
    }
    lines.push("\nRun `qlive COMMAND --help` or `qlive help COMMAND` for a command's flags and examples.".to_owned());
    lines.join("\n")
}
