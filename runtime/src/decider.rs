//! Answers a request for one bundle's scores, and for its targets if it follows any.

use anyhow::Result;
use qlive_contracts::{BadInput, ScoreRequest, Scores, Trade, bundle::Bundle};
use qlive_reports::{AppContext, journal::LedgerReader, scoring::BundleScorer};
use qlive_strategies::targets::UserClass;

use crate::python_class::PythonProcess;

pub(crate) struct Decider {
    pub(crate) scorer: BundleScorer,
    class: Option<PythonProcess>,
}

impl Decider {
    pub(crate) fn new(context: &AppContext, bundle: &Bundle) -> Result<Self, BadInput> {
        let scorer = BundleScorer::new(context, bundle)?;
        Ok(Self { class: PythonProcess::of(bundle, &scorer.strategy)?, scorer })
    }

    /// `scores` are what `scorer` gave last.
    pub(crate) fn add_targets(
        &mut self,
        context: &AppContext,
        request: &ScoreRequest,
        scores: Scores,
    ) -> Result<Scores> {
        let Some(class) = &mut self.class else {
            return Ok(self.scorer.decide(context, (request, scores), None, &[])?);
        };
        let fills = LedgerReader::open(&context.home)?.ledger.fills.into_iter();
        let fills: Vec<Trade> =
            fills.filter(|fill| fill.owner.as_ref() == Some(&request.instance)).map(|fill| fill.trade).collect();
        let decided = self.scorer.decide(context, (request, scores), Some(class as &mut dyn UserClass), &fills);
        // The next decision is a day away, and the process would hold its memory until then.
        class.stop();
        Ok(decided?)
    }
}
