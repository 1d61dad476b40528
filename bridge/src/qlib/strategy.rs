//! Reads a workflow's strategy. Where a setting is absent, that class's own default stands.

use qlive_contracts::{
    BadInput, MAX_CAPITAL,
    bundle::{EnhancedTopk, Rule, TargetWeights, TopkDropout, Weighting},
};

use crate::node::Node;

pub(super) fn read(strategy: &Node<'_>) -> Result<Rule, BadInput> {
    let settings = strategy.at("kwargs");
    match strategy.class()? {
        "TopkDropoutStrategy" => topk_dropout(&settings).map(Rule::TopkDropout),
        "EnhancedTopkDropoutStrategy" => enhanced_topk(&settings).map(Rule::EnhancedTopk),
        "TargetWeightStrategy" => target_weights(&settings).map(Rule::TargetWeights),
        class => strategy.fail(format!(
            "{class} is not supported; TopkDropoutStrategy, EnhancedTopkDropoutStrategy and TargetWeightStrategy are"
        )),
    }
}

fn risk_degree(settings: &Node<'_>) -> Result<f64, BadInput> {
    Ok(settings.at("risk_degree").optional(|node| node.between(0.0, 10.0))?.unwrap_or(0.95))
}

fn target_weights(settings: &Node<'_>) -> Result<TargetWeights, BadInput> {
    settings.require_known("signal model dataset topk weighting risk_degree")?;
    let weighting = settings.at("weighting").optional(Node::parsed)?.unwrap_or(Weighting::Equal);
    Ok(TargetWeights { topk: settings.at("topk").count(1)?, weighting, risk_degree: risk_degree(settings)? })
}

fn enhanced_topk(settings: &Node<'_>) -> Result<EnhancedTopk, BadInput> {
    // From n_drop on, the fork accepts these and never reads them.
    settings.require_known(
        "signal model dataset topk min_score max_position_ratio stop_loss max_single_order_value \
         max_single_order_amount lot_size n_drop min_trade_price max_trade_price hold_thresh risk_degree \
         only_tradable forbid_all_trade_at_limit method_buy method_sell",
    )?;
    let number = |name: &str, (low, high): (f64, f64), default: f64| {
        Ok::<_, BadInput>(settings.at(name).optional(|node| node.between(low, high))?.unwrap_or(default))
    };
    let size = (1.0, MAX_CAPITAL as f64);
    Ok(EnhancedTopk {
        topk: settings.at("topk").optional(|node| node.count(1))?.unwrap_or(50),
        min_score: number("min_score", (-1e9, 1e9), 0.1)?,
        max_position_ratio: number("max_position_ratio", (0.0, 10.0), 0.9)?,
        stop_loss: number("stop_loss", (-1e3, 0.0), -0.1)?,
        max_single_order_value: number("max_single_order_value", size, 5e6)?,
        max_single_order_amount: number("max_single_order_amount", size, 5e6)?,
        lot_size: number("lot_size", size, 100.0)?,
    })
}

fn topk_dropout(settings: &Node<'_>) -> Result<TopkDropout, BadInput> {
    settings.require_known(
        "signal model dataset topk n_drop hold_thresh risk_degree only_tradable forbid_all_trade_at_limit \
         method_buy method_sell",
    )?;
    // The other choice for these is `random`, which no replay can repeat.
    settings.at("method_buy").require_default(&["top"])?;
    settings.at("method_sell").require_default(&["bottom"])?;
    Ok(TopkDropout {
        topk: settings.at("topk").count(1)?,
        n_drop: settings.at("n_drop").count(0)?,
        hold_thresh: settings.at("hold_thresh").optional(|node| node.count(0))?.unwrap_or(1),
        risk_degree: risk_degree(settings)?,
        only_tradable: settings.at("only_tradable").optional(Node::flag)?.unwrap_or(false),
        forbid_all_trade_at_limit: settings.at("forbid_all_trade_at_limit").optional(Node::flag)?.unwrap_or(true),
    })
}
