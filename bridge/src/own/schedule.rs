//! Reads when a strategy decides: after a close, at each bar, or at one time of the day.

use qlive_contracts::{
    BadInput, Intraday,
    bundle::{IntradayRun, Research, Schedule, TargetSource},
};

use crate::node::Node;

/// An intraday schedule goes into `research`, since it also says which bars are read.
pub(super) fn read(root: &Node<'_>, source: &TargetSource, research: &mut Research) -> Result<Schedule, BadInput> {
    let setting = root.at("schedule");
    let of_run = research.bar_length();
    let (schedule, length) = match setting.optional(Node::text)? {
        None => (Schedule::Daily, of_run),
        Some(text) if text.to_lowercase().contains("min") => (Schedule::Daily, Some(setting.parsed()?)),
        Some(text) => match text.parse() {
            Ok(schedule) => (schedule, None),
            Err(cause) => return setting.fail(format!("{cause}, or minutes such as 15min")),
        },
    };
    if research.has_run() && length != of_run {
        let bars = of_run.map_or("daily".to_owned(), |length| length.to_string());
        return setting.fail(format!("the model of `scores` learned from {bars} bars, so it cannot decide on others"));
    }
    if length.is_some() && matches!(source, TargetSource::Optimiser(_)) {
        return setting.fail("the optimiser's risk model is of daily returns, so it cannot decide at each bar");
    }

    let decide_at = root.at("decide_at");
    let intraday = match decide_at.optional(Node::parsed)? {
        None => length.map(Intraday::EachBar),
        Some(_) if length.is_some() || schedule != Schedule::Daily => {
            return decide_at.fail("it is for a daily schedule; leave out one of the two");
        }
        Some(time) => Some(Intraday::day_so_far(time).or_else(|cause| decide_at.fail(cause))?),
    };
    research.intraday = research.intraday.or(intraday.map(IntradayRun::of_whole_days));
    Ok(schedule)
}
