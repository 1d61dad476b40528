//! The commands, and the module that runs each.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;
use qlive_contracts::Verdict;
use qlive_gateway::Clock;
use qlive_reports::say;

use super::{
    account, alerts, algorithms, audit, backtest, backup, books, catalogue, console, data, deliver, deploy, doctor,
    gateway, help, instance, listings, mandate, operate,
    options::{HomeOption, Listing},
    paper, parity, policies, questdb, quote, research, review, serve, slippage, status, targets, trades, users, why,
};
use crate::{demo, logging};

/// Trades researched strategies on China A-shares, on paper or through a broker.
#[derive(Parser)]
#[command(name = "qlive", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Trade a bundle on paper against a simulated market, through the real daemon
    Demo(demo::Options),
    /// Prove a strategy, and trade it on paper on the real market, with no broker
    Paper(paper::Options),
    /// Ask a public source for quotes, once
    Quote(quote::Options),
    /// Turn an export folder or a Quant-EAM dossier into a bundle
    Import(research::Import),
    /// Evaluate Qlib expressions over history
    Factors(research::Factors),
    /// Run a bundle over history, under the research tool's rules or the exchange's
    Replay(research::Replay),
    /// Compare a bundle with its research run, stress it, and write a dossier
    Parity(parity::Options),
    /// Trade any strategy over history under exchange rules, and write its report and certificate
    Backtest(backtest::Options),
    /// Compare the execution policies on a strategy, along real minute bars
    Algorithms(algorithms::Options),
    /// Make a home for a daemon
    Init(serve::Init),
    /// Run the daemon, or stand by if another has the account
    Run(serve::Run),
    /// Check the configuration, data, calendar, gateway and store before the open
    Doctor(doctor::Options),
    /// Copy a home, whether or not its daemon runs
    Backup(backup::Backup),
    /// Make a new home from a backup
    Restore(backup::Restore),
    /// Start trading a bundle on a running daemon
    Deploy(deploy::Deploy),
    /// Change an instance's stage, which voids its unused approvals
    Stage(instance::SetStage),
    /// Show how an instance's record stands against the gates of each promotion
    Gates(instance::Gates),
    /// Open a live instance on the record of a paper one
    GoLive(deploy::GoLive),
    /// Add to an instance's capital, or withdraw from it
    Capital(instance::Capital),
    /// Give an instance a retrained bundle. It keeps its book
    Replace(deploy::Replace),
    /// Give an instance the bundle that it ran before
    Rollback(instance::RollBack),
    /// End an instance for good
    Retire(instance::Retire),
    /// Give an instance its next target weights
    Targets(targets::Options),
    /// Show, approve or withdraw what an intraday instance may do on one day
    Mandate(mandate::Options),
    /// Let a plan, or some of its lines, trade
    Approve(operate::Decide),
    /// Stop a plan, or some of its lines, for good
    Reject(operate::Decide),
    /// Make a plan, or some of its lines, smaller
    Shrink(operate::Shrink),
    /// Throw a kill switch: by default, cancel all working orders and send no more
    Halt(operate::Switch),
    /// Lift a kill switch
    Resume(operate::Switch),
    /// Accept an instance's breaches: lift the switches that they threw, and undo their demotion
    Acknowledge(instance::Acknowledge),
    /// Print a link that signs a browser in to the console
    Console(HomeOption),
    /// End a disagreement with the broker, or the doubt about an order
    Settle(books::Settle),
    /// Give an instance shares that the account holds already
    Adopt(books::Adopt),
    /// Correct a live instance's cash or a holding
    Adjust(books::Adjust),
    /// Write a plan as a CSV file of orders, to place by hand
    Basket(trades::Basket),
    /// Enter trades that were made by hand
    #[command(subcommand)]
    Trades(trades::Trades),
    /// Show the instances, the feed and the latencies
    Status(status::Options),
    /// List plans, with the lines of those that are open
    Plans(listings::Plans),
    /// List orders
    Orders(listings::Dated),
    /// List fills
    Fills(listings::Dated),
    /// Explain an order: its score and factors, its approval, its risk checks and its fills
    Why(why::Options),
    /// List holdings
    Positions(listings::Options),
    /// List what changed the books without a trade
    Movements(listings::Dated),
    /// Show the books of the broker's account, and any disagreement with it
    Account(account::Options),
    /// List each instance's equity at each close
    Equity(listings::Dated),
    /// Show what trading cost, against four prices and as implementation shortfall
    Slippage(slippage::Options),
    /// Explain the difference between an instance's profit and its backtest's
    Gap(review::Gap),
    /// Show whether an instance's scores and factors still work as they did in research
    Health(review::HealthOptions),
    /// Write LiveFeedback
    Feedback(review::Feedback),
    /// Take feedback to a research tool
    #[command(subcommand)]
    Deliver(deliver::Deliver),
    /// List the deliveries that have been made
    Deliveries(Listing),
    /// Work with RD-Agent's results
    #[command(subcommand)]
    Research(catalogue::Research),
    /// Work with the copy in QuestDB
    #[command(subcommand)]
    Questdb(questdb::QuestDb),
    /// Verify the journal, and replay the tapes against it
    Audit(audit::Options),
    /// Work with a home's policies
    #[command(subcommand)]
    Policies(policies::Policies),
    /// Work with a home's users
    #[command(subcommand)]
    Users(users::UserCommand),
    /// Work with alerts
    #[command(subcommand)]
    Alerts(alerts::AlertCommand),
    /// Work with market data
    #[command(subcommand)]
    Data(data::Data),
    /// Work with gateways
    #[command(subcommand)]
    Gateway(gateway::Gateway),
    /// Print a script that completes commands in a shell
    Completions { shell: Shell },
}

/// Exits the process itself on `--help`, on `--version` and on a mistake of usage.
fn parse() -> Command {
    let mut program = help::organise(Arguments::command());
    let matches = program.get_matches_mut();
    Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut program).exit()).command
}

pub(crate) fn run(host_clock: Clock) -> Result<ExitCode> {
    let command = parse();
    // These two tell their own story.
    logging::start(if matches!(command, Command::Demo(_) | Command::Paper(_)) { "warn" } else { "info" })?;
    match command {
        Command::Audit(options) => return options.run(),
        Command::Doctor(options) => return options.run(host_clock),
        Command::Paper(options) => return options.run(host_clock),
        Command::Quote(options) => options.run(host_clock),
        Command::Parity(options) => return options.run(),
        Command::Gateway(command) => return command.run(),
        Command::Alerts(command) => return command.run(),
        Command::Demo(options) => demo::run(&options),
        Command::Import(options) => options.run(),
        Command::Factors(options) => options.run(),
        Command::Replay(options) => options.run(),
        Command::Init(options) => options.run(),
        Command::Run(options) => serve::run(&options, host_clock),
        Command::Backup(options) => options.run(),
        Command::Restore(options) => options.run(),
        Command::Completions { shell } => completions(shell),
        Command::Deploy(options) => options.run(),
        Command::Algorithms(options) => options.run(),
        Command::Backtest(options) => options.run(),
        Command::Targets(options) => options.run(),
        Command::Mandate(options) => options.run(),
        Command::Stage(options) => options.run(),
        Command::Approve(options) => options.run(Verdict::Approved),
        Command::Reject(options) => options.run(Verdict::Rejected),
        Command::Gates(options) => options.run(),
        Command::GoLive(options) => options.run(),
        Command::Capital(options) => options.run(),
        Command::Replace(options) => options.run(),
        Command::Rollback(options) => options.run(),
        Command::Acknowledge(options) => options.run(),
        Command::Retire(options) => options.run(),
        Command::Shrink(options) => options.run(),
        Command::Console(home) => console::print_link(&home),
        Command::Why(options) => options.run(),
        Command::Users(command) => command.run(),
        Command::Halt(options) => options.halt(),
        Command::Resume(options) => options.resume(),
        Command::Settle(options) => options.run(),
        Command::Adopt(options) => options.run(),
        Command::Adjust(options) => options.run(),
        Command::Basket(options) => options.run(),
        Command::Trades(command) => command.run(),
        Command::Movements(options) => options.movements(),
        Command::Equity(options) => options.equity(),
        Command::Slippage(options) => options.run(),
        Command::Gap(options) => options.run(),
        Command::Health(options) => options.run(),
        Command::Feedback(options) => options.run(),
        Command::Deliver(command) => command.run(),
        Command::Deliveries(options) => deliver::list_deliveries(&options),
        Command::Research(command) => command.run(),
        Command::Questdb(command) => command.run(),
        Command::Account(options) => options.run(),
        Command::Status(options) => options.run(),
        Command::Plans(options) => options.run(),
        Command::Orders(options) => options.orders(),
        Command::Fills(options) => options.fills(),
        Command::Positions(options) => options.positions(),
        Command::Policies(command) => command.run(),
        Command::Data(command) => command.run(host_clock),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "qlive", &mut script);
    say!("{}", String::from_utf8(script)?.trim_end());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let program = Arguments::command();
        let mut commands: Vec<&str> = program.get_subcommands().map(clap::Command::get_name).collect();
        let mut grouped: Vec<&str> = help::GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, commands);
    }

    #[test]
    fn the_help_lists_each_command_once_and_starts_with_the_demo() {
        let text = help::organise(Arguments::command()).render_long_help().to_string();
        let first_words = text.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let listed: Vec<&str> = first_words.filter(|word| word.starts_with(char::is_alphabetic)).collect();
        assert_eq!((listed[0], listed.len()), ("demo", Arguments::command().get_subcommands().count()), "{text}");
    }

    #[test]
    fn every_example_is_a_valid_command_line() {
        for (command, lines) in help::EXAMPLES {
            for line in *lines {
                assert!(line.starts_with(&format!("qlive {command}")), "{line}");
                if let Err(error) = Arguments::try_parse_from(line.split(' ')) {
                    panic!("{line}: {error}");
                }
            }
        }
    }
}
