//! The run's own workflow, with the measured costs, and again with its dates rolled forward.

use super::{brief::Brief, output::Delivery};
use crate::qlib::default_backtest;
use qlive_contracts::{BadInput, Day, Locate, bundle::Backtest, files};
use serde_json::{Value, json};

const WORKFLOW: &str = "evidence/conf.yaml";
/// An export keeps the workflow as `qrun` takes it too, since it rearranges some settings for qlive.
const WORKFLOW_FOR_QRUN: &str = "code/qrun.yaml";
/// Any other top-level key only holds anchors, which have been filled in.
const READ_BY_QRUN: [&str; 4] = ["qlib_init", "sys", "experiment_name", "task"];

impl Brief<'_> {
    pub(super) fn workflow(&self) -> Result<Value, BadInput> {
        if !matches!(self.bundle.manifest().research.backtest, Backtest::Qlib(_)) {
            return Err(BadInput::new(
                &self.feedback.strategy_instance_id,
                "its bundle is not from Qlib; deliver it to quant-eam",
            ));
        }
        let Some(name) = [WORKFLOW_FOR_QRUN, WORKFLOW].into_iter().find(|name| self.bundle.file(name).is_some()) else {
            let cause =
                "its strategy has no research run to send feedback to; `qlive feedback` writes the feedback itself";
            return Err(BadInput::new(&self.feedback.strategy_instance_id, cause));
        };
        let mut workflow: Value = files::parse_python_yaml(&self.bundle.text(name)?, self.bundle.place(name))?;
        if let Some(keys) = workflow.as_object_mut() {
            keys.retain(|key, _| READ_BY_QRUN.contains(&key.as_str()));
        }
        Ok(workflow)
    }

    /// `None` unless `end` is after the run's test period.
    pub(super) fn days_to_roll(&self, end: Day) -> Option<i32> {
        let days = end.days_since_1970() - self.bundle.manifest().research.last_signal_day.days_since_1970();
        (days > 0).then_some(days)
    }

    /// `day_before` gives the trading day before another.
    pub fn for_qlib(&self, roll_to: Option<Day>, day_before: impl Fn(Day) -> Day) -> Result<Delivery, BadInput> {
        let mut workflow = self.workflow()?;
        let mut parcel = Delivery::default();
        let costs = &self.feedback.cost_model;
        let exchange = &mut backtest(&mut workflow)["exchange_kwargs"];
        for (key, trades, cost) in [("open_cost", "buys", &costs.buy), ("close_cost", "sells", &costs.sell)] {
            match cost.rate() {
                Some(rate) if !(0.0..=1.0).contains(&rate) => {
                    return Err(format!("{rate} is not a cost of {trades}")).at("cost_model");
                }
                Some(rate) => exchange[key] = rate.into(),
                None => parcel.warnings.push(format!("there were no {trades}, so {key} is as it was")),
            }
            if cost.fees.is_some() && cost.slippage.is_none() {
                parcel
                    .warnings
                    .push(format!("there were too few {trades} to measure slippage, so {key} has only fees"));
            }
        }
        // Measured slippage includes the market impact.
        if costs.buy.slippage.is_some()
            && costs.sell.slippage.is_some()
            && let Some(settings) = exchange.as_object_mut()
        {
            settings.shift_remove("impact_cost");
        }
        parcel.files.insert("conf.yaml".to_owned(), files::to_yaml(&workflow).at(WORKFLOW)?);
        parcel.next.push("To backtest at the measured costs, where the run was made: qrun conf.yaml".to_owned());

        let end = roll_to.unwrap_or(self.feedback.eval_window[1]);
        match self.days_to_roll(end) {
            Some(days) => {
                roll(&mut workflow, days);
                // Qlib reads the calendar one day past the end of a backtest.
                backtest(&mut workflow)["end_time"] = json!(day_before(end));
                parcel.files.insert("conf_retrain.yaml".to_owned(), files::to_yaml(&workflow).at(WORKFLOW)?);
                parcel.next.push(format!("To retrain on dates {days} days later, up to {end}: qrun conf_retrain.yaml"));
                parcel
                    .next
                    .push("To train up to the latest usable day, prove it and compare: qlive-retrain".to_owned());
            }
            None => parcel
                .warnings
                .push(format!("the run was tested up to {end} already, so no dates are rolled; see --roll-to")),
        }
        Ok(parcel)
    }
}

/// The import has made sure that there is one.
fn backtest(workflow: &mut Value) -> &mut Value {
    let records = &mut workflow["task"]["record"];
    if !records.is_array() {
        *records = json!([records.take()]);
    }
    let class = |record: &Value| record.get("class").unwrap_or(record).as_str().unwrap_or_default().to_owned();
    let found = records.as_array_mut().into_iter().flatten().find(|record| class(record).ends_with("PortAnaRecord"));
    let record = found.expect("the bundle was imported from it");
    if record.is_string() {
        *record = json!({"class": "PortAnaRecord", "module_path": "qlib.workflow.record_temp"});
    }
    let config = &mut record["kwargs"]["config"];
    if config.is_null() {
        *config = default_backtest();
        config["strategy"]["module_path"] = "qlib.contrib.strategy".into();
        config["strategy"]["kwargs"]["signal"] = "<PRED>".into();
        config["backtest"]["benchmark"] = "SH000300".into();
        config["backtest"]["start_time"] = Value::Null;
        config["backtest"]["end_time"] = Value::Null;
    }
    &mut config["backtest"]
}

/// Moves every period by `days`. The handler's first day stays, so that running sums start where they did.
pub(super) fn roll(workflow: &mut Value, days: i32) {
    let first_day = workflow.pointer("/task/dataset/kwargs/handler/kwargs/start_time").cloned();
    shift(&mut workflow["task"], days, false);
    if let Some((day, place)) = first_day.zip(workflow.pointer_mut("/task/dataset/kwargs/handler/kwargs/start_time")) {
        *place = day;
    }
}

fn shift(value: &mut Value, days: i32, is_date: bool) {
    match value {
        Value::Object(settings) => {
            for (key, inner) in settings {
                shift(
                    inner,
                    days,
                    is_date || key == "segments" || key.ends_with("start_time") || key.ends_with("end_time"),
                );
            }
        }
        Value::Array(items) => {
            for item in items {
                shift(item, days, is_date);
            }
        }
        _ if is_date => {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            if let Ok(day) = text.parse::<Day>() {
                *value = json!(day.plus(days));
            }
        }
        _ => {}
    }
}
