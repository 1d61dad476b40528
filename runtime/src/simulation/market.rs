//! A small market in which the rare is common: thin books, limit days, suspensions, ex-dates and a delisting.

use qlive_contracts::*;
use qlive_market::Step;
use qlive_policies::{Listing, MarketPolicy, Phase, ex_rights_price};
use qlive_testkit::symbol;
use rust_decimal::Decimal;

use super::dice::Dice;

const SYMBOLS: [&str; 9] =
    ["SH600001", "SH600002", "SH600003", "SZ000001", "SZ000002", "SZ300001", "SH688001", "BJ920001", "SH510300"];

pub(super) struct Market {
    pub(super) steps: Vec<Step>,
    pub(super) actions: Vec<CorporateAction>,
    /// Each day's, with random values.
    pub(super) scores: Vec<(Day, Vec<Score>)>,
    pub(super) bars: Vec<(InstrumentDay, Option<Bar>)>,
}

fn snapshot_times() -> Vec<TimeOfDay> {
    let every = |hour, minute, step: i32, count: i32| (0..count).map(move |n| TimeOfDay::hms(hour, minute, n * step));
    let single = "09:20:00 09:22:00 09:25:00 09:45:00 09:45:04 09:45:20 09:54:50 09:55:10 09:59:55 10:30:00 10:30:04 10:30:20 11:29:55 13:00:00 13:00:30 14:00:00 \
                  14:00:04 14:00:20 14:50:04 \
                  14:56:55 14:57:20 14:59:00 15:00:00";
    let mut times: Vec<TimeOfDay> = single.split(' ').map(|time| time.parse().unwrap()).collect();
    times.extend(every(9, 30, 25, 10).chain(every(14, 45, 40, 4)).chain(every(14, 50, 30, 12)));
    times.sort();
    times
}

/// Nothing special happens from the `calm_from`th day on.
pub(super) fn generate(dice: &mut Dice, days: &[Day], calm_from: usize, rules: &MarketPolicy) -> Market {
    let mut market = Market { steps: Vec::new(), actions: Vec::new(), scores: Vec::new(), bars: Vec::new() };
    let mut stocks: Vec<(Symbol, Price, usize)> =
        SYMBOLS.map(|name| (symbol(name), Price(dice.between(500, 4000) * 10), 0)).into();
    let times = snapshot_times();
    for (number, &day) in days.iter().enumerate() {
        let is_wild = number < calm_from;
        if is_wild && stocks.len() == SYMBOLS.len() && dice.one_in(60) {
            let symbol = stocks.remove(dice.between(0, 7) as usize).0;
            market.actions.push(CorporateAction { symbol, day, distribution: None, rights: None, is_delisted: true });
        }
        let (mut details, mut batches, mut scores) = (Vec::new(), vec![Vec::new(); times.len()], Vec::new());
        for (symbol, close, next_ex_date) in &mut stocks {
            let (symbol, board, suspended) = (*symbol, rules.board(*symbol).unwrap(), is_wild && dice.one_in(40));
            let distribution = (is_wild && number > 0 && number >= *next_ex_date && dice.one_in(15)).then(|| {
                let cash = Decimal::new(dice.between(1, 2000), 4);
                let bonus_shares = dice.pick(&[0.into(), 0.into(), Decimal::new(3, 1), Decimal::new(4499, 4)]);
                Distribution { cash, bonus_shares, stock_dividend: bonus_shares.min(Decimal::new(1, 1)) }
            });
            if let Some(paid) = distribution {
                (*close, *next_ex_date) = (ex_rights_price(*close, paid, board.tick), number + 8);
                market.actions.push(CorporateAction { symbol, day, distribution, rights: None, is_delisted: false });
            }
            let limits = board.price_limits(day, *close, Listing::default()).unwrap();
            details.push(InstrumentDay {
                symbol,
                day,
                reference: *close,
                limits: Some(limits),
                suspended,
                distribution,
                profile: Profile::default(),
            });
            let (drift, depth) = (if dice.one_in(15) { dice.pick(&[-90, 90]) } else { 0 }, dice.pick(&[8, 60, 600]));
            let mut quote = Quote::untraded(symbol, day.at(times[0]), *close);
            for (&time, batch) in times.iter().zip(&mut batches).filter(|_| !suspended) {
                let ticks =
                    close.0 / board.tick.0 * (10_000 + drift + dice.between(-30, 30)) / 10_000 + dice.between(0, 1);
                *close = board.tick.ticks(ticks).clamp(limits.down, limits.up);
                let is_indicative =
                    matches!(rules.sessions.phase(time), Phase::OpeningAuction { .. } | Phase::ClosingAuction);
                let mut level = |ticks: i64| {
                    let level = Level {
                        price: *close + board.tick.ticks(ticks),
                        size: Shares(dice.between(1, depth) * 100 + dice.pick(&[0, 0, 0, 37])),
                    };
                    if limits.contains(level.price) && (ticks == 0 || !is_indicative) {
                        level
                    } else {
                        Level::default()
                    }
                };
                quote.bids = std::array::from_fn(|n| level(-(n as i64)));
                quote.asks = std::array::from_fn(|n| level(n as i64 + i64::from(!is_indicative)));
                quote.at = day.at(time);
                if !is_indicative {
                    (quote.last, quote.volume) = (*close, quote.volume + Shares(dice.between(1, depth * 8) * 100));
                }
                batch.push(quote);
            }
            let quotes = batches.iter().filter_map(|batch| batch.last()).filter(|quote| quote.symbol == symbol);
            market.bars.push((details[details.len() - 1].clone(), daily_bar(quotes)));
            scores.push(Score { symbol, value: 0.0, close: *close, suspended, factor: None });
        }
        market.steps.push(Step { at: day.at(TimeOfDay::hms(8, 30, 0)), event: Event::Instruments(details) });
        market.steps.extend(
            times.iter().zip(batches).map(|(&time, quotes)| Step { at: day.at(time), event: Event::Quotes(quotes) }),
        );
        market.scores.push((day, scores));
    }
    market
}

fn daily_bar<'a>(quotes: impl Iterator<Item = &'a Quote>) -> Option<Bar> {
    let traded: Vec<&Quote> = quotes.filter(|quote| quote.volume.is_positive()).collect();
    let prices = || traded.iter().map(|quote| quote.last);
    let last = traded.last()?;
    Some(Bar {
        symbol: last.symbol,
        reference: last.reference,
        open: prices().next()?,
        high: prices().max()?,
        low: prices().min()?,
        close: last.last,
        volume: last.volume,
        amount_cents: 0,
    })
}
