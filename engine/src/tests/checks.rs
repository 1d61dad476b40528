//! Each check on an order, on both sides of its boundary.

use qlive_policies::{AccountPolicy, CancelRatio, Rate, RiskPolicy};
use qlive_risk::{BrokerView, OrderRate, PreTrade, ProposedOrder, RiskLimits};

use super::*;

const SELL_A: usize = 0;
const BUY_C: usize = 1;
const STAR: &str = "SH688001";

/// At 14:00 with 100,000 CNY and 4,700 of A and of B, all at 10.00, and a plan to sell A and buy C. The day's volume
/// is 100,000 shares.
#[derive(Clone)]
struct Case {
    state: State,
    /// To be added to the state.
    orders: Vec<Order>,
    risk: RiskPolicy,
    account: AccountPolicy,
    broker: BrokerView,
    line: usize,
    details: SymbolMap<InstrumentDay>,
    quote: Option<Quote>,
    now: Timestamp,
}

impl Case {
    fn new(line: usize) -> Self {
        let mut desk = Harness::new(Stage::Auto, Timing::Close);
        desk.trade_the_close("2025-06-04");
        desk.score("15:05:00", [C, B, A]);
        desk.open("2025-06-05");
        desk.quote("14:00:00", [10.0; 3]);
        let Engine { state, session, rules, now, .. } = desk.engine;
        let mut case = Self {
            risk: (**rules.library.risk(ids::RESEARCH_RISK).unwrap()).clone(),
            account: (**rules.account).clone(),
            broker: BrokerView::default(),
            quote: session.feed.quotes.get(symbol([A, C][line])).copied(),
            details: session.feed.details,
            state,
            orders: Vec::new(),
            line,
            now,
        };
        case.instance().book.cash = dec!(106_000);
        case
    }

    fn instance(&mut self) -> &mut Instance {
        self.state.instances.get_mut(&name()).unwrap()
    }

    fn plan(&mut self) -> &mut OpenPlan {
        self.state.plans.values_mut().next().unwrap()
    }

    fn details(&mut self, name: &str) -> &mut InstrumentDay {
        self.details.get_mut(symbol(name)).unwrap()
    }

    fn quote(&mut self) -> &mut Quote {
        self.quote.as_mut().unwrap()
    }

    /// Adds a working order of another plan, placed a minute ago.
    fn working(&mut self, side: Side, name: &str, shares: i64, limit: f64) -> &mut Order {
        let id = OrderId { epoch: 1, number: 100 + self.orders.len() as u32 };
        let terms = NewOrder {
            id,
            instance: super::name(),
            venue: self.instance().spec.venue,
            plan: PlanId::new("other"),
            line: 1,
            symbol: symbol(name),
            side,
            quantity: Shares(shares),
            limit: price(limit),
            arrival: Default::default(),
            fee_reserve: dec!(0),
            same_day_resale: false,
            missed_at: None,
            completes_line: true,
        };
        self.orders.push_mut(qlive_execution::orders::place(terms, self.now.plus_seconds(-60)))
    }

    fn check(&self, shares: i64, limit: f64, rate: Option<&OrderRate>) -> Result<Vec<Passed>, Refusal> {
        let (rules, plan) = (rules(), self.state.plans.values().next().unwrap());
        let state = State { orders: [self.state.orders.all(), &self.orders].concat().into(), ..self.state.clone() };
        let gate = PreTrade {
            now: self.now,
            account: Account { state: &state, instance: &self.state.instances[&name()], broker: &self.broker },
            plan,
            line: &plan.plan.lines[self.line],
            instruments: &self.details,
            quote: self.quote.as_ref(),
            cost: &rules.library.cost(ids::COST).unwrap(),
            limits: RiskLimits { market: &rules.market, account: &self.account, risk: &self.risk },
            rate,
        };
        let id = OrderId { epoch: 1, number: 9 };
        gate.check(ProposedOrder { id, quantity: Shares(shares), limit: price(limit), completes_line: true })
            .map(|(_, passed)| passed)
    }
}

/// The codes whose two sides have been seen.
#[derive(Default)]
struct Seen(Vec<RefusalCode>);

impl Seen {
    /// `arrange` gives the order's size and price, within the limit or just past it. `said` is the refusal.
    #[track_caller]
    fn boundary(&mut self, line: usize, said: &str, arrange: impl Fn(&mut Case, bool) -> (i64, f64)) {
        let [within, past] = [false, true].map(|is_past| {
            let mut case = Case::new(line);
            let (shares, limit) = arrange(&mut case, is_past);
            case.check(shares, limit, None)
        });
        assert_eq!(within.err(), None, "{said}");
        let refusal = past.expect_err(said);
        assert!(refusal.to_string().starts_with(said), "{refusal} is not {said}");
        self.0.push(refusal.code);
    }

    /// For one lot at 10.00.
    #[track_caller]
    fn setting(&mut self, line: usize, said: &str, arrange: impl Fn(&mut Case, bool)) {
        self.boundary(line, said, |case, is_past| (arrange(case, is_past), (100, 10.0)).1);
    }
}

fn side_of<T>(is_past: bool, within: T, past: T) -> T {
    if is_past { past } else { within }
}

fn switch(case: &mut Case, strength: Strength, scope: HaltScope) {
    case.state.halts.push(Halt { switch: Switch { scope, strength }, at: case.now, by: Actor::default() });
}

fn go_live(case: &mut Case) {
    (case.instance().spec.venue, case.broker.is_reconciled) = (Venue::Live, true);
}

fn who_may(seen: &mut Seen) {
    seen.setting(SELL_A, "halted (limit: no switch; observed: halt instrument SH600001)", |case, past| {
        switch(case, Strength::Halt, HaltScope::Instrument(symbol(side_of(past, B, A))));
    });
    seen.setting(BUY_C, "halted", |case, past| {
        switch(case, Strength::Flatten, HaltScope::Account);
        past.then(|| go_live(case));
    });
    seen.setting(SELL_A, "reduce_only", |case, past| {
        switch(case, Strength::ReduceOnly, HaltScope::Everything);
        past.then(|| (case.line, case.quote().symbol) = (BUY_C, symbol(C)));
    });
    let approved = |case: &mut Case, verdict| {
        case.instance().stage = Stage::Approve;
        case.plan().progress[BUY_C].verdict = verdict;
    };
    seen.setting(BUY_C, "not_approved", |case, past| approved(case, (!past).then_some(Verdict::Approved)));
    seen.setting(BUY_C, "outside_approval (limit: 999.99; observed: 1000)", |case, past| {
        approved(case, Some(Verdict::Approved));
        case.plan().plan.lines[BUY_C].max_value = side_of(past, dec!(1000), dec!(999.99));
    });
    seen.setting(BUY_C, "outside_approval (limit: 8.95 to 9.99", |case, past| {
        approved(case, Some(Verdict::Approved));
        case.plan().plan.lines[BUY_C].highest_price = price(side_of(past, 10.0, 9.99));
    });
    seen.boundary(BUY_C, "outside_approval (limit: 300; observed: 400)", |case, past| {
        case.plan().progress[BUY_C].shrunk_to = Some(Shares(300));
        (side_of(past, 300, 400), 10.0)
    });
    seen.setting(BUY_C, "market_closed", |case, past| {
        case.plan().plan.expires_at = case.now.plus_millis(side_of(past, 1, 0))
    });
    seen.setting(BUY_C, "not_reconciled", |case, past| (go_live(case), case.broker.is_reconciled = !past).1);
    seen.setting(BUY_C, "order_unknown", |case, past| {
        go_live(case);
        case.working(Side::Sell, B, 100, 10.0).state = side_of(past, OrderState::Working, OrderState::Unknown);
    });
    seen.setting(BUY_C, "disagreement", |case, past| {
        case.state.account.disagreement = Some(Disagreement { number: 1, since: case.now, differences: Vec::new() });
        past.then(|| go_live(case));
    });
}

fn what_may_be_traded(seen: &mut Seen) {
    let rename = |case: &mut Case, name: &str| {
        let details = InstrumentDay { symbol: symbol(name), ..case.details(C).clone() };
        (case.plan().plan.lines[BUY_C].symbol, _) = (symbol(name), case.details.insert(symbol(name), details));
    };
    seen.setting(BUY_C, "not_tradable", |case, past| rename(case, side_of(past, "SH600009", "SH000300")));
    seen.setting(BUY_C, "no_instrument_details", |case, past| _ = past.then(|| case.details = SymbolMap::default()));
    seen.setting(BUY_C, "suspended", |case, past| case.details(C).suspended = past);
    seen.setting(BUY_C, "stale_quote (limit: 60 s", |case, past| {
        case.now = case.now.plus_millis(side_of(past, 60_000, 60_001))
    });
    seen.setting(BUY_C, "blacklist", |case, past| case.risk.blacklist = [symbol(side_of(past, A, C))].into());
    seen.setting(BUY_C, "stock_pool", |case, past| case.risk.stock_pool = Some([symbol(side_of(past, C, A))].into()));
    seen.setting(BUY_C, "board_permission", |case, past| {
        _ = case.account.boards.remove(side_of(past, "chinext", "sse_main"))
    });
    seen.setting(BUY_C, "risk_warning (limit: none; observed: *ST丙)", |case, past| {
        (case.details(C).profile.name, case.risk.buy_risk_warning) = (Profile::text("*ST丙"), !past);
    });
    seen.setting(BUY_C, "risk_warning (limit: 500000; observed: 500100)", |case, past| {
        (case.details(C).profile.name, case.instance().book.cash) = (Profile::text("ST丙"), dec!(9_000_000));
        case.working(Side::Buy, C, side_of(past, 499_900, 500_000), 9.0);
    });
    seen.setting(BUY_C, "new_listing (limit: 30; observed: 29)", |case, past| {
        (case.details(C).profile.listed_on, case.risk.min_days_listed) =
            (Some(case.now.day().plus(side_of(past, -30, -29))), 30);
    });
    seen.setting(BUY_C, "stopped_out", |case, past| {
        let (stop, overruled_on) =
            (Stop { kind: StopKind::Loss, level: price(9.0), price: price(9.0) }, (!past).then_some(case.now.day()));
        case.instance().exits.insert(symbol(C), Exit { stop, overruled_on });
    });
    seen.boundary(BUY_C, "board_weight (limit: 4000; observed: 4010)", |case, past| {
        rename(case, STAR);
        case.risk.max_board_weight = [("star".to_owned(), dec!(0.02))].into();
        case.working(Side::Buy, "SH688002", 200, 10.0);
        (side_of(past, 200, 201), 10.0)
    });
}

fn the_order_itself(seen: &mut Seen) {
    seen.boundary(BUY_C, "tick", |_, past| (100, side_of(past, 10.01, 10.005)));
    seen.boundary(SELL_A, "price_limit", |_, past| (100, side_of(past, 11.0, 11.01)));
    seen.boundary(SELL_A, "price_cage", |_, past| (100, side_of(past, 9.8, 9.79)));
    for (line, within, past_it) in [(BUY_C, 10.1, 10.11), (SELL_A, 9.9, 9.89)] {
        seen.boundary(line, "price_deviation (limit: 0.1; observed: 0.11)", |case, past| {
            case.risk.max_price_deviation = Some(dec!(0.01));
            (100, side_of(past, within, past_it))
        });
    }
    seen.boundary(BUY_C, "lot", |_, past| (side_of(past, 200, 150), 10.0));
    seen.boundary(BUY_C, "order_size (limit: 300; observed: 400)", |case, past| {
        case.risk.max_order_shares = Some(Shares(300));
        (side_of(past, 300, 400), 10.0)
    });
    seen.setting(BUY_C, "order_value (limit: 999.99", |case, past| {
        case.risk.max_order_value = side_of(past, dec!(1000), dec!(999.99))
    });
    seen.setting(BUY_C, "cash (limit: 1005; observed: 1005.01)", |case, past| {
        case.working(Side::Buy, B, 100, 9.0);
        case.instance().book.cash = side_of(past, dec!(1905.01), dec!(1905));
    });
    seen.boundary(SELL_A, "sellable_shares (limit: 4600; observed: 4700)", |case, past| {
        case.working(Side::Sell, A, 100, 10.5);
        (side_of(past, 4600, 4700), 10.0)
    });
    seen.setting(BUY_C, "self_trade", |case, past| _ = case.working(Side::Sell, C, 100, side_of(past, 10.01, 10.0)));
    seen.setting(BUY_C, "duplicate", |case, past| {
        case.risk.duplicate_seconds = side_of(past, 60, 61);
        case.working(Side::Buy, C, 100, 10.0);
    });
}

/// Equity is 200,000, and a working buy counts each time.
fn the_portfolio_and_the_day(seen: &mut Seen) {
    let mut weigh = |said, set: fn(&mut Case)| {
        seen.boundary(BUY_C, said, |case, past| {
            set(case);
            case.working(Side::Buy, C, 100, 10.0);
            (side_of(past, 500, 600), 10.0)
        });
    };
    weigh("position_weight (limit: 6000; observed: 7000)", |case| case.risk.max_position_weight = dec!(0.03));
    weigh("gross_exposure (limit: 100000; observed: 101000)", |case| case.risk.max_gross_exposure = Some(dec!(0.5)));
    weigh("industry_weight (limit: 53000; observed: 54000)", |case| {
        case.risk.max_industry_weight = Some(dec!(0.265));
        for (name, industry) in [(A, "banks"), (B, "steel"), (C, "banks")] {
            case.details(name).profile.industry = Profile::text(industry);
        }
    });
    weigh("daily_turnover (limit: 6000; observed: 7000)", |case| case.risk.max_daily_turnover = Some(dec!(0.03)));
    weigh("daily_turnover (limit: 6000; observed: 7000)", |case| {
        (case.risk.max_daily_turnover, case.risk.max_build_turnover) = (Some(dec!(0)), Some(dec!(0.03)));
        case.instance().built_on = Some(case.now.day());
    });
    weigh("volume_share (limit: 600; observed: 700)", |case| case.risk.max_volume_share = Some(dec!(0.006)));
    let busy = |case: &mut Case, working: usize, cancelled: usize| {
        for number in 0..working + cancelled {
            let order = case.working(Side::Buy, B, 100, 9.0);
            (number < cancelled).then(|| (order.state, order.is_withdrawn) = (OrderState::Cancelled, true));
        }
    };
    seen.setting(BUY_C, "working_orders (limit: 3; observed: 4)", |case, past| {
        case.risk.max_working_orders = Some(3);
        busy(case, side_of(past, 2, 3), 5);
    });
    for ((working, cancelled), said) in [((2, 2), "cancel_ratio (limit: 2; observed: 3)"), ((0, 3), "cancel_ratio")] {
        seen.setting(BUY_C, said, |case, past| {
            case.risk.max_cancel_ratio = Some(CancelRatio { ratio: dec!(0.5), from_orders: 4 });
            busy(case, side_of(past, working, 1), side_of(past, cancelled, 3));
        });
    }
    seen.setting(BUY_C, "daily_orders (limit: 7; observed: 8)", |case, past| {
        case.account.rate.per_day = side_of(past, 8, 7);
        busy(case, 2, 1);
    });
}

#[test]
fn each_check_holds_on_both_sides_of_its_boundary() {
    let mut seen = Seen::default();
    [who_may, what_may_be_traded, the_order_itself, the_portfolio_and_the_day]
        .iter()
        .for_each(|checks| checks(&mut seen));
    let tested_elsewhere = "market_fall limit_threshold below_one_lot order_rate order_count broker_refusals \
                            cancelled_at_broker unrecorded_orders limit_locked";
    let others: Vec<&str> =
        RefusalCode::ALL.iter().filter(|code| !seen.0.contains(code)).map(|code| code.word()).collect();
    assert_eq!(others.join(" "), tested_elsewhere);
}

#[test]
fn names_that_may_not_be_bought_may_be_sold_and_exits_pass_the_limits_on_activity() {
    let mut case = Case::new(SELL_A);
    (case.risk.blacklist, case.risk.stock_pool) = ([symbol(A)].into(), Some([].into()));
    (case.risk.buy_risk_warning, case.details(A).profile.name) = (false, Profile::text("*ST甲"));
    case.account.boards.clear();
    assert!(case.check(100, 10.0, None).is_ok());
    (case.risk.max_daily_turnover, case.risk.max_volume_share) = (Some(dec!(0)), Some(dec!(0)));
    assert!(case.check(100, 10.0, None).is_err());
    case.plan().plan.purpose = Purpose::Stop;
    assert!(case.check(100, 10.0, None).is_ok());
}

#[test]
fn the_rate_allows_a_burst_and_then_a_steady_flow_on_engine_time() {
    let mut case = Case::new(BUY_C);
    let rate =
        OrderRate::new(Rate { burst: 3.try_into().unwrap(), per_second: 2.try_into().unwrap(), per_day: 99 }, case.now);
    let mut passes_after = |millis| {
        case.now = case.now.plus_millis(millis);
        assert!(case.check(150, 10.0, Some(&rate)).is_err(), "an order that is refused does not count");
        case.check(100, 10.0, Some(&rate)).map(drop).map_err(|refusal| refusal.to_string())
    };
    assert_eq!([0, 0, 0].map(&mut passes_after), [Ok(()), Ok(()), Ok(())]);
    assert_eq!(
        passes_after(499),
        Err("order_rate (limit: 3 at once, then 2 a second; observed: one more, 1 ms early)".into())
    );
    assert_eq!([1, 0].map(|millis| passes_after(millis).is_ok()), [true, false]);
}

#[test]
fn a_line_that_meets_the_rate_goes_on_later_and_no_second_has_more_than_the_threshold() {
    let mut floor = floor::BrokerHarness::linked_under(rules_with(&[("max_order_shares", "100")]), &[]);
    floor.cash = dec!(900_000);
    floor.open("2025-06-04");
    floor.read_twice("09:10:00");
    let spec = InstanceSpec { capital: dec!(800_000), ..floor.own(floor::live(Timing::Open)) };
    floor.deploy("09:11:00", spec, Stage::Auto).unwrap();
    floor.score("09:12:00", [A, B, C]);
    floor.quote("09:31:00", [10.0; 3]);
    floor.read("09:31:00");
    assert_eq!(
        (floor.sent.len(), floor.obstacles()),
        (200, vec![Some(RefusalCode::OrderCount), Some(RefusalCode::OrderRate)])
    );
    floor.quote("09:31:00.999", [10.0; 3]);
    assert_eq!(floor.sent.len(), 249);
    assert!(floor.sent.iter().all(|order| !order.completes_line));
}

#[test]
fn a_budget_buys_one_lot_or_is_refused() {
    for (ask, obstacle) in [(475.0, None), (475.01, Some(RefusalCode::BelowOneLot))] {
        let mut desk = Harness::new(Stage::Auto, Timing::Open);
        desk.open("2025-06-04");
        desk.send("09:00:00", Event::Instruments(vec![InstrumentDay { limits: None, ..desk.details(A) }])).unwrap();
        desk.quote("09:31:00", [ask, 10.0, 10.0]);
        assert_eq!(desk.obstacles()[0], obstacle);
    }
}

#[test]
fn a_line_above_the_share_of_volume_goes_out_in_parts() {
    let mut desk = Harness::under(&[("max_volume_share", "'0.02'")], Stage::Auto);
    desk.open("2025-06-04");
    ["09:31:00", "09:31:03", "09:31:06", "09:31:09"].into_iter().for_each(|time| desk.quote(time, [10.0; 3]));
    let sizes: Vec<i64> =
        desk.engine.state.orders.all().iter().filter(|it| it.terms.symbol == symbol(A)).map(|it| it.filled.0).collect();
    assert_eq!((sizes, desk.engine.state.plans.len()), (vec![2000, 2000, 700], 0));
}

#[test]
fn a_plan_warns_of_what_it_cannot_buy_and_policy_chooses_to_skip_or_substitute() {
    let planned = |changes: &[(&str, &str)]| {
        let plan = Harness::under(changes, Stage::Auto).last_plan().0;
        let lines = plan
            .lines
            .iter()
            .map(|line| format!("{} {} {:?}", line.symbol, line.reason, line.warning.as_ref().map(|it| it.code)));
        lines
            .chain(plan.passed_over.iter().map(|(symbol, why)| format!("not {symbol} {}", why.code)))
            .collect::<Vec<_>>()
    };
    let (first, second, third) = (
        "SH600001 rank 1 of 3, score -0.00000",
        "SZ300002 rank 2 of 3, score -1.00000",
        "SH600003 rank 3 of 3, score -2.00000",
    );
    let forbidden = ("blacklist", "[600001.SH]");
    assert_eq!(planned(&[forbidden]), [format!("{first} Some(blacklist)"), format!("{second} None")]);
    let substituted = [format!("{second} None"), format!("{third} None"), "not SH600001 blacklist".into()];
    assert_eq!(planned(&[forbidden, ("unbuyable", "{substitute: {most: 1}}")]), substituted);
    assert_eq!(planned(&[("max_gross_exposure", "'0.9'")])[1], format!("{second} Some(gross_exposure)"));
    let two = planned(&[("blacklist", "[SH600001, SH600003]"), ("unbuyable", "{substitute: {most: 1}}")]);
    assert_eq!(two[1], format!("{third} Some(blacklist)"));
}
