//! Commands that explain an instance: its gap to research, its health, and both as feedback.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, builder::PossibleValuesParser};
use qlive_bridge::feedback;
use qlive_contracts::{InstanceName, Money, Venue, files};
use qlive_replay::{AttributionContext, Estimate, Health, Ladder, LadderDay, Step};
use qlive_reports::{
    AppContext,
    output::{list, review_rows, table, warn},
    review::{Review, health},
    say,
};
use serde_json::{Value, json};

use super::options::HomeOption;

pub(super) const TOO_LITTLE: &str = "too little data";

#[derive(Args)]
struct Subject {
    instance: InstanceName,
    #[command(flatten)]
    home: HomeOption,
}

impl Subject {
    fn attribute<T>(
        &self,
        ask: impl FnOnce(&AttributionContext<'_>, &str) -> Result<T, qlive_contracts::BadInput>,
    ) -> Result<T> {
        let context = AppContext::load(&self.home.open()?)?;
        let review = Review::of(&context, &self.instance)?;
        Ok(review.attribute(|attribution| ask(attribution, review.reader.hash()))?)
    }
}

fn checked_ladder(attribution: &AttributionContext<'_>) -> Result<Ladder, qlive_contracts::BadInput> {
    let ladder = attribution.ladder()?;
    let last_close = attribution.ledger.closes(&attribution.instance_history.name).last().map(|close| close.day);
    let ends = attribution.provider.last_day();
    if last_close > Some(ends) {
        warn([format!("the history ends on {ends}, and so does the gap")]);
    }
    if ladder.is_unexplained() {
        warn([format!(
            "{} CNY of the gap cannot be explained; see `qlive movements`, and `qlive gap --step residual`",
            ladder.total().step(Step::Residual)
        )]);
    }
    Ok(ladder)
}

#[derive(Args)]
pub(super) struct Gap {
    #[command(flatten)]
    subject: Subject,
    /// Show each day's steps
    #[arg(long, conflicts_with = "step")]
    daily: bool,
    /// List the trades behind one step
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(Step::ALL.map(Step::word)))]
    step: Option<String>,
    /// Print one object, or with --step an array of them
    #[arg(long)]
    json: bool,
}

impl Gap {
    pub(super) fn run(self) -> Result<()> {
        let venue = |attribution: &AttributionContext<'_>| {
            attribution.ledger.state.instances[&attribution.instance_history.name].spec.venue
        };
        let (ladder, venue) =
            self.subject.attribute(|attribution, _| Ok((checked_ladder(attribution)?, venue(attribution))))?;
        match (&self.step, ladder.days.first().and_then(|day| day.date).zip(ladder.total().date)) {
            (Some(step), _) => {
                let rows: Vec<Value> =
                    ladder.lines.iter().filter(|line| line.step.word() == step).map(review_rows::step_line).collect();
                let columns = "date side instrument quantity_before quantity_after price_before price_after fees_before fees_after order_ids cause";
                list("trades are behind that step", &rows, columns, self.json);
            }
            _ if self.json => say!("{:#}", review_rows::joined([review_rows::gap(&ladder), json!({"venue": venue})])),
            (_, None) => say!("{} has not closed a trading day with a plan yet.", self.subject.instance),
            (_, Some((first, last))) => {
                let simulated = if venue == Venue::Paper { " Its fills are simulated." } else { "" };
                say!("Profit of {} in CNY, from {first} to {last}.{simulated}\n", self.subject.instance);
                say!("{}", if self.daily { daily_table(&ladder) } else { total_table(&ladder) });
                if let Some(profit) = ladder.t_plus_one {
                    say!(
                        "\nT+1 accounts for {} of exchange_rules: the research run may sell what it bought on the same day.",
                        amount(profit)
                    );
                }
            }
        }
        Ok(())
    }
}

fn amount(money: Money) -> String {
    format!("{:.2}", money.normalize())
}

fn total_table(ladder: &Ladder) -> String {
    let total = ladder.total();
    let trades = |step: Step| ladder.lines.iter().filter(|line| line.step == step).count();
    let steps = Step::ALL.map(|step| {
        json!({"step": step.word(), "pnl": amount(total.step(step)), "so_far": amount(total.profits[step as usize + 1]), "trades": trades(step)})
    });
    let end = |name: &str, profit: Money| json!({"step": name, "so_far": amount(profit)});
    let rows = [vec![end("research", total.research())], steps.into(), vec![end("actual", total.actual())]].concat();
    table(&rows, "step pnl so_far trades")
}

fn daily_table(ladder: &Ladder) -> String {
    let row = |day: LadderDay| {
        let steps: Value = Step::ALL.into_iter().map(|step| (step.word(), amount(day.step(step)))).collect();
        review_rows::joined([
            json!({"date": day.date, "research": amount(day.research()), "actual": amount(day.actual())}),
            steps,
        ])
    };
    table(
        &ladder.daily().map(row).collect::<Vec<Value>>(),
        &format!("date research {} actual", Step::ALL.map(Step::word).join(" ")),
    )
}

#[derive(Args)]
pub(super) struct HealthOptions {
    #[command(flatten)]
    subject: Subject,
    /// Print an array with an object for each bundle, and every factor
    #[arg(long)]
    json: bool,
}

pub(super) fn estimate(found: Option<Estimate>, scale: f64, decimals: usize) -> String {
    found.map_or(TOO_LITTLE.to_owned(), |estimate| {
        format!("{:.decimals$} ± {:.decimals$}", estimate.value * scale, estimate.standard_error * scale)
    })
}

impl HealthOptions {
    pub(super) fn run(self) -> Result<()> {
        match &self.subject.attribute(|attribution, _| health(attribution, usize::MAX))?[..] {
            all if self.json => say!("{:#}", json!(all)),
            [] => say!("{} has not been scored yet.", self.subject.instance),
            all => {
                for health in all {
                    describe(health);
                }
            }
        }
        Ok(())
    }
}

fn describe(health: &Health) {
    let Health { first_date, last_date, days, days_without_scores, .. } = health;
    say!(
        "Bundle {}: {days} signal days from {first_date} to {last_date}, {days_without_scores} without scores.\n",
        health.bundle.short()
    );
    let ics = |name: &str, realised: &qlive_replay::IcComparison| json!({"of": name, "research": estimate(realised.research, 1.0, 4), "live": estimate(realised.live, 1.0, 4)});
    let share = |figure: Option<f64>| figure.map_or(TOO_LITTLE.to_owned(), |share| format!("{:.1}%", share * 100.0));
    let monitors = health.observed().map(|(monitor, figure)| json!({"monitor": monitor, "observed": share(figure)}));
    say!("{}\n", table(&[ics("IC", &health.ic), ics("rank IC", &health.rank_ic)], "of research live"));
    say!("{}\n", table(&monitors, "monitor observed"));
    let with = |status: &'static str| health.factors.iter().filter(move |factor| factor.status == status);
    let counts = ["healthy", "decayed", "no_signal", "too_little_data"]
        .map(|status| format!("{} {status}", with(status).count()));
    say!("Factors: {}.\n", counts.join(", "));
    let decayed: Vec<Value> = with("decayed").map(|factor| ics(&factor.factor, &factor.rank_ic)).collect();
    if !decayed.is_empty() {
        say!("Rank IC of those that have decayed:\n{}\n", table(&decayed, "of research live"));
    }
}

#[derive(Args)]
pub(super) struct Feedback {
    #[command(flatten)]
    subject: Subject,
    /// The JSON file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Feedback {
    pub(super) fn run(self) -> Result<()> {
        let file = files::StagedFile::create(&self.out)?;
        let written = self.subject.attribute(|attribution, journal| {
            feedback::compose(attribution, &checked_ladder(attribution)?, &health(attribution, usize::MAX)?, journal)
        })?;
        file.commit_with(format!("{written:#}\n"))?;
        let simulated = if written["venue"] == "paper" { ", on paper with simulated fills" } else { "" };
        say!("Wrote {}: {} days{simulated}.", self.out.display(), written["sample"]["days"]);
        say!("Edit its desired_improvement if you like; `qlive deliver` takes it to research.");
        Ok(())
    }
}
