//! The order state table. An order's state changes nowhere else.

use qlive_contracts::{Fill, Money, NewOrder, Order, OrderEvent, OrderState, Shares, Timestamp};

use crate::Contradiction;

/// `None` for a move that cannot happen. Reports may come late or twice, so some change nothing.
fn next_state(state: OrderState, event: OrderEvent) -> Option<OrderState> {
    use {OrderEvent as E, OrderState as S};
    Some(match (state, event) {
        (S::Sent | S::Unknown, E::Accepted | E::PartlyFilled) => S::Working,
        (S::Sent | S::Unknown | S::Cancelling | S::Working, E::Rejected) => S::Rejected,
        (S::Sent | S::Working, E::CancelRequested) => S::Cancelling,
        (S::Sent | S::Working | S::Cancelling | S::Unknown, E::Cancelled) => S::Cancelled,
        (S::Sent | S::Working | S::Cancelling | S::Unknown, E::Expired) => S::Expired,
        (S::Sent | S::Working | S::Cancelling | S::Unknown, E::ContactLost) => S::Unknown,
        // No fill is refused, even one that is reported after its order ended.
        (S::Filled, E::PartlyFilled | E::FullyFilled) => return None,
        (_, E::FullyFilled) => S::Filled,
        (_, E::PartlyFilled | E::Accepted) => state,
        (S::Cancelling | S::Unknown, E::CancelRequested)
        | (S::Cancelled, E::Cancelled)
        | (S::Rejected, E::Rejected)
        | (S::Expired, E::Expired) => state,
        _ => return None,
    })
}

pub fn place(terms: NewOrder, at: Timestamp) -> Order {
    Order {
        placed_at: terms.missed_at.unwrap_or(at),
        terms,
        state: OrderState::Sent,
        updated_at: at,
        is_acknowledged: false,
        is_withdrawn: false,
        filled: Shares::ZERO,
        filled_value: Money::ZERO,
        fees: Money::ZERO,
        fill_count: 0,
        reason: None,
    }
}

pub fn update(order: &mut Order, event: OrderEvent, at: Timestamp) -> Result<(), Contradiction> {
    let impossible = || Contradiction(format!("order {} is {} and cannot be {event}", order.terms.id, order.state));
    order.state = next_state(order.state, event).ok_or_else(impossible)?;
    order.updated_at = at;
    order.is_acknowledged |= matches!(event, OrderEvent::Accepted | OrderEvent::PartlyFilled | OrderEvent::FullyFilled);
    order.is_withdrawn |= event == OrderEvent::CancelRequested;
    Ok(())
}

pub fn fill(order: &mut Order, fill: &Fill, at: Timestamp) -> Result<(), Contradiction> {
    let id = order.terms.id;
    let left = order.terms.quantity - order.filled;
    if fill.number != order.fill_count + 1 {
        return Err(Contradiction(format!("fill {} of order {id} comes after fill {}", fill.number, order.fill_count)));
    }
    if !fill.quantity.is_positive() || fill.quantity > left {
        return Err(Contradiction(format!("a fill of {} shares, but order {id} has {left} left", fill.quantity)));
    }
    update(order, if fill.quantity == left { OrderEvent::FullyFilled } else { OrderEvent::PartlyFilled }, at)?;
    order.filled += fill.quantity;
    order.filled_value += fill.price.value_of(fill.quantity);
    order.fees += fill.fees;
    order.fill_count += 1;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_state_and_event_has_its_answer() {
        let table = "
            .          accepted   rejected partly_filled fully_filled cancel_requested cancelled expired contact_lost
            sent       working    rejected working       filled       cancelling       cancelled expired unknown
            working    working    rejected working       filled       cancelling       cancelled expired unknown
            cancelling cancelling rejected cancelling    filled       cancelling       cancelled expired unknown
            unknown    working    rejected working       filled       unknown          cancelled expired unknown
            filled     filled     -        -             -            -                -         -       -
            cancelled  cancelled  -        cancelled     filled       -                cancelled -       -
            rejected   rejected   rejected rejected      filled       -                -         -       -
            expired    expired    -        expired       filled       -                -         expired -";
        let rows: Vec<Vec<&str>> = table.trim().lines().map(|line| line.split_whitespace().collect()).collect();
        for &state in OrderState::ALL {
            let row = rows.iter().find(|row| row[0] == state.word()).unwrap();
            for &event in OrderEvent::ALL {
                let expected = row[rows[0].iter().position(|&word| word == event.word()).unwrap()];
                assert_eq!(next_state(state, event), expected.parse().ok(), "{state} on {event}");
            }
        }
    }
}
