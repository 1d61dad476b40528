//! Reads a handler's `filter_pipe`, in which each filter is as its `to_config()` gives it.

use qlive_contracts::{
    BadInput,
    bundle::{Filter, FilterTest},
};
use qlive_strategies::CompiledFilter;

use crate::node::Node;

const MAX_FILTERS: usize = 100;

/// `file` names the workflow in messages.
pub(super) fn read(pipe: &Node<'_>, file: &str) -> Result<Vec<Filter>, BadInput> {
    let nodes = pipe.optional(Node::list)?.unwrap_or_default();
    if nodes.len() > MAX_FILTERS {
        return pipe.fail(format!("has more than the limit of {MAX_FILTERS} filters"));
    }
    let mut filters = Vec::new();
    for (number, node) in nodes.iter().enumerate() {
        let filter = filter(node)?;
        // It is compiled now so that a fault is reported at its place in the workflow.
        CompiledFilter::compile(&filter, &format!("{file}, at filter_pipe[{number}]"))?;
        filters.push(filter);
    }
    Ok(filters)
}

fn filter(node: &Node<'_>) -> Result<Filter, BadInput> {
    let test = match node.at("filter_type").text()? {
        "NameDFilter" => FilterTest::Name { pattern: node.at("name_rule_re").text()?.to_owned() },
        "ExpressionDFilter" => FilterTest::Expression {
            expression: node.at("rule_expression").text()?.to_owned(),
            keeps_without_data: node.at("keep").optional(Node::flag)?.unwrap_or(false),
        },
        other => return node.at("filter_type").fail(format!("{other:?} is not NameDFilter or ExpressionDFilter")),
    };
    node.require_known("filter_type name_rule_re rule_expression keep filter_start_time filter_end_time")?;
    let first_day = node.at("filter_start_time").optional(Node::parsed)?;
    let last_day = node.at("filter_end_time").optional(Node::parsed)?;
    if first_day.zip(last_day).is_some_and(|(first, last)| last < first) {
        return node.at("filter_end_time").fail("the filter ends before it starts");
    }
    Ok(Filter { first_day, last_day, test })
}
