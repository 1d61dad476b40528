//! A mandate: what a person lets an intraday instance do on one day, in place of approving each plan.

use std::collections::BTreeSet;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{Day, Hash, Symbol};

/// The figures are multiples of the instance's equity.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MandateTerms {
    pub day: Day,
    /// The bundle that the person saw.
    pub bundle: Hash,
    /// The only instruments that it may buy. `None` stands for the bundle's whole universe.
    pub universe: Option<BTreeSet<Symbol>>,
    pub max_gross_exposure: Decimal,
    /// The day's buys plus its sells.
    pub max_turnover: Decimal,
    /// Once the day's loss is past this, buys need a person.
    pub max_loss: Decimal,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mandate {
    pub terms: MandateTerms,
    /// How many people must approve it.
    pub approvers: u8,
    pub approved_by: Vec<String>,
}

impl Mandate {
    pub fn is_in_force_on(&self, day: Day) -> bool {
        self.terms.day == day && self.approved_by.len() >= usize::from(self.approvers)
    }
}
