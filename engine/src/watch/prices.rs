//! The prices at which monitors and stops value a holding.

use qlive_contracts::{Day, Instance, Money, Price, Symbol, Thousandths, Timestamp, Venue};

use crate::{broker::link::BrokerLink, corporate_actions::announcements::Announcements, feed::Feed, rules::Rules};

/// It gives no price until any ex-date has been booked, as the lower price would look like a loss.
pub(crate) struct HoldingPricer<'a> {
    pub(crate) feed: &'a Feed,
    announcements: &'a Announcements,
    today: Day,
    awaits_ex_dates: bool,
    has_read_account: bool,
}

impl<'a> HoldingPricer<'a> {
    pub(crate) fn new(
        feed: &'a Feed,
        announcements: &'a Announcements,
        link: &BrokerLink,
        rules: &Rules,
        now: Timestamp,
    ) -> Self {
        let awaits_ex_dates = announcements.are_awaited(rules, now) || announcements.is_review_due;
        Self { feed, announcements, today: now.day(), awaits_ex_dates, has_read_account: link.has_read_account }
    }

    /// The holding's latest trade of today.
    #[inline]
    pub(crate) fn price(&self, instance: &Instance, symbol: Symbol) -> Option<Price> {
        if self.awaits_ex_dates || self.announcements.unconfirmed.contains(&symbol) {
            return None;
        }
        let details = self.feed.details.get(symbol)?;
        // A live book's ex-date is booked only once the account has been read.
        let is_booked = instance.spec.venue == Venue::Paper
            || self.has_read_account
            || details.distribution.is_none()
            || instance.book.positions[&symbol].distributed_on == Some(self.today);
        if is_booked { self.feed.quotes.get(symbol)?.traded() } else { None }
    }

    /// A holding with no price counts at its mark.
    pub(crate) fn equity(&self, instance: &Instance) -> Money {
        let book = &instance.book;
        let values = book
            .positions
            .iter()
            .map(|(&symbol, position)| self.price(instance, symbol).unwrap_or(position.mark).times(position.quantity));
        book.cash + book.cash_due() + values.sum::<Thousandths>().yuan()
    }
}
