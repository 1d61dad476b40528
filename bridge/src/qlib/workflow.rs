//! Reads a Qlib workflow file. Where a setting is absent, Qlib's own default stands.

use qlive_contracts::{
    BadInput, BarLength, Day, Intraday, MAX_CAPITAL, Stamp, TimeStep,
    bundle::{Backtest, Filter, IntradayRun, Model, QlibBacktest, Research, Rule, Universe},
    files,
};
use serde_json::{Value, json};

use super::{filters, intraday, strategy};
use crate::node::Node;

pub(super) struct Workflow {
    pub(super) stream_start: Option<Day>,
    pub(super) universe: Universe,
    pub(super) filters: Vec<Filter>,
    pub(super) infer_processors: Value,
    pub(super) rule: Rule,
    pub(super) research: Research,
}

/// With a `rule`, the workflow's own strategy is not read.
pub(super) fn read(text: &str, file: &str, model: &Model, rule: Option<Rule>) -> Result<Workflow, BadInput> {
    if let Some(line) = text.lines().position(|line| line.split('#').next().is_some_and(|code| code.contains("{{"))) {
        return Err(BadInput::at_line(file, line + 1, "this is a template; export the configuration that really ran"));
    }
    let document: Value = files::parse_python_yaml(text, file)?;
    let root = Node::root(file, &document);
    root.at("qlib_init.region").require_default(&["cn"])?;
    check_dataset(&root, model)?;
    let handler = root.at("task.dataset.kwargs.handler");
    let default_market = if handler.at("class").class()?.starts_with("Alpha") { "csi500" } else { "all" };
    let handler = handler.at("kwargs");
    let freq = Some(handler.at("freq")).filter(Node::is_given).unwrap_or(handler.at("data_loader.kwargs.freq"));
    let length = intraday::bar_length(&freq)?;
    let stream_start: Option<Stamp> = handler.at("start_time").optional(Node::parsed)?;

    let test = root.at("task.dataset.kwargs.segments.test");
    let [first, last] = &test.list()?[..] else { return test.fail("expected a first and a last day") };
    let handler_end = handler.at("end_time").optional(Node::parsed)?.map(|end| intraday::last_row(end, length));
    let first: Stamp = first.parsed()?;
    let Some(last) = last.optional(Node::parsed)?.map(|end| intraday::last_row_of_segment(end, length)).or(handler_end)
    else {
        return last.fail("neither the test segment nor the handler says when the run ended");
    };
    let signal_days = (first.max(stream_start.unwrap_or(first)), last.min(handler_end.unwrap_or(last)));
    if signal_days.0 > signal_days.1 {
        return test.fail("no day of the test segment lies inside the handler's period");
    }

    let last_of =
        |segment: &str| root.at("task.dataset.kwargs.segments").member(segment).list().ok()?.pop()?.parsed().ok();
    let fitted_until = last_of("train").max(last_of("valid")).map(|stamp: Stamp| stamp.day);

    let records = root.at("task.record");
    let is_backtest = |record: &Node<'_>| record.class().is_ok_and(|class| class == "PortAnaRecord");
    let Some(record) = records.one_or_many().into_iter().find(is_backtest) else {
        return records.fail("there is no PortAnaRecord, so the run has no strategy to trade");
    };
    let default_config = default_backtest();
    let given = record.at("kwargs.config");
    let config = if given.is_given() { given } else { Node::root(file, &default_config) };
    check_executor(&config.at("executor"))?;
    let (rule, step) = match rule {
        Some(rule) => (rule, TimeStep::Day),
        None => {
            let rule = strategy::read(&config.at("strategy"))?;
            let time_per_step = config.at("executor.kwargs.time_per_step");
            if length.is_some() {
                intraday::require_length(&time_per_step, length)?;
                intraday::require_rule(&config.at("strategy"), rule)?;
            }
            (rule, if length.is_some() { TimeStep::Day } else { time_step(&time_per_step, rule)? })
        }
    };
    let universe = universe(&handler.at("instruments"), default_market)?;
    // Qlib filters only a market that is given by its name.
    let is_filtered = *model != Model::Given && matches!(universe, Universe::Market(_));
    let mut research = Research { fitted_until, ..backtest(&config.at("backtest"), signal_days, step, length)? };
    if let Some(run) = &mut research.intraday {
        run.stream_from = stream_start.and_then(|stamp| stamp.time);
    }
    Ok(Workflow {
        stream_start: stream_start.map(|stamp| stamp.day),
        universe,
        filters: if is_filtered { filters::read(&handler.at("filter_pipe"), file)? } else { Vec::new() },
        infer_processors: if *model == Model::Given {
            Value::Null
        } else {
            handler.at("infer_processors").value.clone()
        },
        rule,
        research,
    })
}

/// A table of scores stands for whatever made them.
fn check_dataset(root: &Node<'_>, model: &Model) -> Result<(), BadInput> {
    let dataset = root.at("task.dataset");
    match model {
        Model::Given => return Ok(()),
        Model::Lightgbm { .. } => root.at("task.model").require_class("LGBModel")?,
        _ => {}
    }
    dataset.require_class(if model.sequence().is_some() { "TSDatasetH" } else { "DatasetH" })?;
    dataset.at("kwargs.flt_col").require_default(&[])?;
    let unsupported = ["inst_processors", "shared_processors", "data_loader.kwargs.filter_pipe"];
    unsupported.iter().try_for_each(|setting| dataset.at("kwargs.handler.kwargs").at(setting).require_default(&[]))
}

/// What `PortAnaRecord` runs when it is given no configuration.
pub(crate) fn default_backtest() -> Value {
    json!({
        "strategy": {"class": "TopkDropoutStrategy", "kwargs": {"topk": 50, "n_drop": 5}},
        "backtest": {"account": 1e8, "exchange_kwargs": {"open_cost": 0.0005, "close_cost": 0.0015}},
    })
}

fn universe(node: &Node<'_>, default: &str) -> Result<Universe, BadInput> {
    if node.value.is_array() {
        return Ok(Universe::Instruments(node.list()?.iter().map(Node::parsed).collect::<Result<_, _>>()?));
    }
    match node.optional(Node::text)?.unwrap_or(default) {
        market if files::is_plain_name(market) => Ok(Universe::Market(market.to_owned())),
        market => node.fail(format!("{market:?} is not the name of a market")),
    }
}

fn check_executor(executor: &Node<'_>) -> Result<(), BadInput> {
    executor.optional(|executor| executor.require_class("SimulatorExecutor"))?;
    executor.at("kwargs.trade_type").require_default(&["serial"])?;
    executor.at("kwargs.settle_type").require_default(&["None"])
}

fn time_step(setting: &Node<'_>, rule: Rule) -> Result<TimeStep, BadInput> {
    let step = match setting.optional(Node::text)?.unwrap_or("day") {
        "day" | "1day" | "1d" => return Ok(TimeStep::Day),
        "week" | "1week" | "1w" => TimeStep::Week,
        "month" | "1month" | "1mon" => TimeStep::Month,
        other => return setting.fail(format!("{other:?} is not supported; \"day\", \"week\" and \"month\" are")),
    };
    let cause = match rule {
        Rule::TopkDropout(_) => return Ok(step),
        Rule::EnhancedTopk(_) => "EnhancedTopkDropoutStrategy's stops and its limit on a move are made for single days",
        _ => "TargetWeightStrategy would size its orders from the closes of the step before, which trading does not",
    };
    setting.fail(format!("a step of a {step} is supported only with TopkDropoutStrategy, since {cause}"))
}

fn backtest(
    backtest: &Node<'_>,
    (first_signal, last_signal): (Stamp, Stamp),
    step: TimeStep,
    length: Option<BarLength>,
) -> Result<Research, BadInput> {
    backtest.require_known("start_time end_time account benchmark exchange_kwargs pos_type")?;
    backtest.at("pos_type").require_default(&["Position"])?;
    let exchange = backtest.at("exchange_kwargs");
    exchange.require_known(
        "freq codes subscribe_fields deal_price limit_threshold open_cost close_cost min_cost impact_cost trade_unit",
    )?;
    // Without a freq, the exchange takes that of the executor's steps.
    exchange.at("freq").optional(|freq| intraday::require_length(freq, length))?;
    let mut account = backtest.at("account");
    if account.value.is_object() {
        account.require_known("cash")?;
        account = account.at("cash");
    }
    let benchmark = backtest.at("benchmark").optional(|node| node.one_or_many().iter().map(Node::parsed).collect())?;
    let rate =
        |name: &str, default: f64| Ok(exchange.at(name).optional(|node| node.between(0.0, 1.0))?.unwrap_or(default));
    let deal_price = exchange.at("deal_price");
    let (buy_price_field, sell_price_field) = match &deal_price.one_or_many()[..] {
        [both] => (price_field(both)?, price_field(both)?),
        [buy, sell] => (price_field(buy)?, price_field(sell)?),
        _ => return deal_price.fail("expected one price, or one for buys and one for sells"),
    };
    let settings = QlibBacktest {
        quoted: universe(&exchange.at("codes"), "all")?,
        buy_price_field,
        sell_price_field,
        limit_threshold: exchange.at("limit_threshold").optional(Node::number)?.unwrap_or(0.095),
        buy_cost: rate("open_cost", 0.0015)?,
        sell_cost: rate("close_cost", 0.0025)?,
        min_cost: exchange.at("min_cost").optional(|node| node.between(0.0, MAX_CAPITAL as f64))?.unwrap_or(5.0),
        impact_cost: exchange.at("impact_cost").optional(|node| node.between(0.0, 1e6))?.unwrap_or(0.0),
        // Here alone a null differs from no setting: it switches lots off.
        trade_unit: match exchange.value.get("trade_unit") {
            None => Some(100),
            Some(_) => exchange.at("trade_unit").optional(|node| node.count(1))?,
        },
        step,
    };
    let start: Stamp = backtest.at("start_time").optional(Node::parsed)?.unwrap_or(first_signal);
    let end = backtest.at("end_time").optional(Node::parsed)?.map(|end| intraday::last_row(end, length));
    let research = Research {
        first_signal_day: first_signal.day,
        last_signal_day: last_signal.day,
        start: start.day,
        end: end.map(|end| end.day),
        intraday: length.map(|length| IntradayRun {
            signals_from: first_signal.time,
            signals_until: last_signal.time,
            trades_from: start.time,
            trades_until: end.and_then(|end| end.time),
            ..IntradayRun::of_whole_days(Intraday::EachBar(length))
        }),
        capital: account.optional(|node| node.between(1.0, MAX_CAPITAL as f64))?.unwrap_or(1e9),
        benchmark: benchmark.unwrap_or_else(|| "SH000300".parse().into_iter().collect()),
        fitted_until: None,
        backtest: Backtest::Qlib(settings),
        objections: Vec::new(),
    };
    if research.end.is_some_and(|end| end < research.start) {
        return backtest.at("end_time").fail("the backtest ends before it starts");
    }
    Ok(research)
}

fn price_field(node: &Node<'_>) -> Result<String, BadInput> {
    let field = node.optional(Node::text)?.unwrap_or("close").trim_start_matches('$');
    if field.is_empty() || !field.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return node.fail("only a field such as close, open or vwap is supported as a deal price");
    }
    Ok(field.to_lowercase())
}
