//! `qlive why`: everything that led to one order.

use anyhow::Result;
use clap::Args;
use qlive_config::Language::English;
use qlive_contracts::{Fact, OrderId, Passed, Record, Stage};
use qlive_reports::{
    AppContext, i18n,
    output::{printable, rows, table},
    say,
    why::{Factor, Why},
};
use qlive_strategies::Method;
use serde_json::{Value, json};

use super::options::HomeOption;

const FACTORS_SHOWN: usize = 10;

#[derive(Args)]
pub(super) struct Options {
    /// An id from `qlive orders`
    order: OrderId,
    /// Print one object, with every factor
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    home: HomeOption,
}

impl Options {
    pub(super) fn run(self) -> Result<()> {
        let why = Why::of(&AppContext::load(&self.home.open()?)?, self.order)?;
        if self.json {
            say!("{:#}", object(&why));
        } else {
            describe(&why, &object(&why));
        }
        Ok(())
    }
}

fn object(why: &Why) -> Value {
    let factors = why.factors.as_ref().ok();
    let factor = |factor: &Factor| json!({"factor": factor.name, "expression": factor.expression, "input": factor.input, "contribution": factor.contribution});
    let check = |passed: &Passed| match passed {
        Passed::Plainly(code) => json!({"check": code, "limit": null, "observed": null}),
        Passed::Within(code, limit, observed) => json!({"check": code, "limit": limit, "observed": observed}),
    };
    let decision = |Record { at, fact, .. }: &Record| {
        let by = i18n::author(English, fact).unwrap_or_default();
        let act = if let Fact::Decided { decision, .. } = fact { decision.verdict.word() } else { "shrunk" };
        json!({"time": at.to_string(), "act": act, "who": by.who, "reason": by.reason})
    };
    let event = |Record { at, fact, .. }: &Record| match fact {
        Fact::OrderUpdated { event, reason, .. } => {
            Some(json!({"time": at.to_string(), "event": event, "reason": reason}))
        }
        _ => None,
    };
    let fill = |record: &Record| match &record.fact {
        Fact::Filled(fill) => Some(
            json!({"time": fill.at.to_string(), "quantity": fill.quantity, "price": fill.price.to_string(), "fees": rows::money(fill.fees)}),
        ),
        _ => None,
    };
    json!({
        "order": rows::order(&why.order),
        "signal_date": why.plan.signal_day,
        "bundle": why.bundle,
        "rule": why.rule.to_string(),
        "reason": why.line.reason.to_string(),
        "notes": why.notes,
        "score": why.standing.map(|standing| standing.score),
        "rank": why.standing.map(|standing| standing.rank),
        "ranked": why.standing.map(|standing| standing.of),
        "method": factors.map(|factors| factors.method.word()),
        "base": factors.map(|factors| factors.base),
        "factors": factors.iter().flat_map(|factors| &factors.all).map(factor).collect::<Vec<Value>>(),
        "revised_score": factors.and_then(|factors| factors.revised_score),
        "no_factors_because": why.factors.as_ref().err(),
        "stage": why.stage,
        "decisions": why.decisions.iter().map(decision).collect::<Vec<Value>>(),
        "risk_policy": why.risk_policy,
        "checks": why.checks.iter().map(check).collect::<Vec<Value>>(),
        "events": why.events.iter().filter_map(event).collect::<Vec<Value>>(),
        "fills": why.events.iter().filter_map(fill).collect::<Vec<Value>>(),
    })
}

fn describe(why: &Why, object: &Value) {
    let order = &why.order;
    let terms = &why.order.terms;
    let list = |name: &str| object[name].as_array().map_or(&[][..], Vec::as_slice);
    let section = |heading: &str, rows: &[Value], columns: &str| match rows {
        [] => say!("\n{heading}: none."),
        rows => say!("\n{heading}\n{}", table(rows, columns)),
    };
    say!(
        "Order {} of {} ({}), {}: {} {} {} at {}. It is {}.",
        terms.id,
        terms.instance,
        terms.venue,
        order.placed_at,
        terms.side,
        terms.quantity,
        terms.symbol,
        terms.limit,
        order.state
    );
    say!(
        "Line {} of plan {}: {}.\nRule: {}, of bundle {}.",
        terms.line,
        why.plan.id,
        why.line.reason,
        why.rule,
        why.bundle.short()
    );
    for note in &why.notes {
        say!("Note: {}", printable(note));
    }
    match &why.factors {
        Err(cause) => say!("\nFactors: none, as {}.", printable(cause)),
        Ok(factors) => {
            let (shown, rest) = factors.all.split_at(factors.all.len().min(FACTORS_SHOWN));
            let sum = |all: &[Factor]| all.iter().map(|factor| factor.contribution).sum::<f64>();
            let row = |name: &str, value: f64| json!({"factor": name, "contribution": format!("{value:+.6}")});
            let named = |factor: &Factor| json!({"factor": factor.name, "contribution": format!("{:+.6}", factor.contribution), "input": format!("{:.4}", factor.input), "expression": factor.expression});
            let others = (!rest.is_empty()).then(|| row(&format!("the other {}", rest.len()), sum(rest)));
            let total = if factors.method == Method::ShapleyOfLogOdds { "log-odds of the score" } else { "score" };
            let totals = [row("base", factors.base), row(total, factors.base + sum(&factors.all))];
            let rows: Vec<Value> = shown.iter().map(named).chain(others).chain(totals).collect();
            section(
                &format!("Factors on {} ({})", factors.day, factors.method.word()),
                &rows,
                "factor contribution input expression",
            );
            if let Some(score) = factors.revised_score {
                say!("The history has been revised since: these explain the score that it gives now, {score:.5}.");
            }
        }
    }
    let authorised =
        if why.stage == Stage::Approve && why.plan.approvers == 0 { ", authorised in advance" } else { "" };
    section(&format!("People's answers, at stage {}{authorised}", why.stage), list("decisions"), "time act who reason");
    section(&format!("Risk checks passed, under {}", why.risk_policy), list("checks"), "check observed limit");
    section("Events", list("events"), "time event reason");
    section("Fills", list("fills"), "time quantity price fees");
}
