//! Features, processors and model in a row.

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
    sync::Arc,
};

use qlive_contracts::{
    BadInput, Day, Symbol, Timestamp,
    bundle::{Bundle, Fill, MANIFEST_FILE, Processor, Sequence, TableId},
};
use qlive_market::{Changes, History, NotAvailable, Row, Tables};
use qlive_policies::AsOfPolicy;

use super::{
    batch::Batch,
    expression::{FactorStream, Factors},
    features::{Computed, Features},
    filter::CompiledFilter,
    model::{DatedModels, Explanation},
    processor::Table,
};

/// A bundle's features, processors and model, compiled and ready to be fed.
#[derive(Debug)]
pub struct Pipeline {
    features: Features,
    tables: Tables,
    filters: Vec<CompiledFilter>,
    models: DatedModels,
    sequence: Sequence,
}

impl Pipeline {
    pub(crate) fn load(bundle: &Bundle, tables: Option<&Path>) -> Result<Self, BadInput> {
        let manifest = bundle.manifest();
        let place = bundle.place(MANIFEST_FILE);
        let filters =
            manifest.filters().map(|filter| CompiledFilter::compile(filter, &place)).collect::<Result<_, _>>()?;
        let features = Features::compile(manifest, &place)?;
        let sequence = manifest.model.sequence().unwrap_or(Sequence { steps: 1, fill: Fill::Nothing });
        let tables = Tables::new(bundle, tables)?;
        let models = DatedModels::load(bundle)?;
        Ok(Self { features, tables, filters, models, sequence })
    }

    /// Every expression that reads the history.
    pub(crate) fn factors(&self) -> Option<&Factors> {
        self.features.with_filters.as_ref()
    }

    /// For each feature, the table that it reads.
    pub fn columns(&self) -> &[Option<TableId>] {
        &self.features.columns
    }

    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// How many days of features make one score.
    pub fn steps(&self) -> usize {
        self.sequence.steps as usize
    }

    /// The processors that come before the day's model, without the filters.
    pub fn processors(&self, day: Day) -> &[Processor] {
        &self.models.on(day).processors
    }

    /// Runs the day's model alone. Each row holds [`Pipeline::steps`] days of processed features, oldest first.
    pub fn predict(&self, day: Day, rows: &[f64]) -> Result<Vec<f64>, NotAvailable> {
        self.models.on(day).predictor.predict(rows).map_err(NotAvailable::Model)
    }

    /// What each feature adds to the score of one such row.
    pub fn explain(&self, day: Day, row: &[f64]) -> Result<Explanation, NotAvailable> {
        self.models.on(day).predictor.explain(row, self.columns().len()).map_err(NotAvailable::Model)
    }

    /// The number of the rolling period whose model scores a day. 0 for a run with one model.
    pub fn period_of(&self, day: Day) -> usize {
        self.models.period_of(day)
    }

    /// A row's leaf in each tree, if the day's model has trees.
    pub fn leaves(&self, day: Day, row: &[f64]) -> Option<Vec<usize>> {
        self.models.on(day).predictor.leaves(row)
    }

    /// How far a research run's linear score of one row may be from the exact one. 0 for other models.
    pub fn rounding_error(&self, day: Day, row: &[f64]) -> f64 {
        self.models.on(day).predictor.rounding_error(row)
    }
}

/// A pipeline with the bars that it has been fed. It is quick only if asked for days in order.
#[derive(Debug, Clone)]
pub struct PipelineStream {
    pipeline: Arc<Pipeline>,
    start_row: usize,
    stream: Option<FactorStream>,
    /// Rows that the stream has gone past, for a replay that has yet to ask for them.
    batch: Batch,
    /// A stream for each filter that has needed one.
    filter_streams: Vec<Option<FactorStream>>,
    /// The day that was scored last, for whose model `recent` was processed.
    scored_day: Day,
    /// A sequence's inputs on the latest rows, which follow one another.
    recent: VecDeque<(usize, Table)>,
}

impl PipelineStream {
    pub(crate) fn new(pipeline: Arc<Pipeline>, start_row: usize) -> Self {
        let filter_streams = vec![None; pipeline.filters.len()];
        Self {
            pipeline,
            start_row,
            stream: None,
            batch: Batch::default(),
            filter_streams,
            scored_day: Day::MIN,
            recent: VecDeque::new(),
        }
    }

    fn filtered(&mut self, row: Row<'_>, mut members: Vec<usize>) -> Result<Vec<usize>, NotAvailable> {
        if row.number() < self.start_row {
            return Err(NotAvailable::BeforeStream(row.day()));
        }
        for (filter, stream) in self.pipeline.filters.iter().zip(&mut self.filter_streams) {
            members = filter.apply(members, row, stream, self.start_row)?;
        }
        Ok(members)
    }

    /// A stream that can reach the row. `None` if every feature is a table.
    fn stream_for(&mut self, row: Row<'_>) -> Result<Option<&mut FactorStream>, NotAvailable> {
        if row.number() < self.start_row {
            return Err(NotAvailable::BeforeStream(row.day()));
        }
        let Some(factors) = &self.pipeline.features.factors else { return Ok(None) };
        let reusable = self.stream.take().filter(|stream| stream.can_reach(row));
        if reusable.is_none() && row.back_to(self.start_row).is_none() {
            return Err(NotAvailable::BeforeStream(row.day()));
        }
        Ok(Some(self.stream.insert(reusable.unwrap_or_else(|| factors.stream(self.start_row, row.symbols().len())))))
    }

    /// The instruments' features before the processors, row after row.
    pub fn raw(&mut self, row: Row<'_>, instruments: &[usize], at: Timestamp) -> Result<Vec<f64>, NotAvailable> {
        if self.batch.table(row).is_none()
            && let Some(stream) = self.stream_for(row)?
        {
            stream.advance_to(row, row);
        }
        self.values(row, instruments, at)
    }

    /// The batch or the stream must have the row.
    fn values(&self, row: Row<'_>, instruments: &[usize], at: Timestamp) -> Result<Vec<f64>, NotAvailable> {
        let computed = self.batch.table(row).map(Computed::Table).or(self.stream.as_ref().map(Computed::Stream));
        self.pipeline.features.values(computed, (&self.pipeline.tables, at), row, instruments)
    }

    /// Says which rows will be asked for next, in order, so that several can be computed in one pass. The values are
    /// the same without it.
    pub fn expect(&mut self, rows: &[Row<'_>]) {
        let Pipeline { features, .. } = &*self.pipeline;
        // A batch keeps only float32, and a sequence model asks for earlier rows too.
        let is_plain = !features.has_float64 && self.pipeline.steps() == 1;
        let columns = features.columns.iter().filter(|table| table.is_none()).count();
        let Some(&first) = rows.first().filter(|&&first| is_plain && self.batch.table(first).is_none()) else { return };
        let mut batch = std::mem::take(&mut self.batch);
        // Asking for the row gives the error again.
        if let Ok(Some(stream)) = self.stream_for(first) {
            batch.fill(stream, rows, columns);
            self.batch = batch;
        }
    }

    /// The inputs of `row` for the model that scores `day`, which is later for the earlier steps of a sequence.
    fn processed(&mut self, row: Row<'_>, members: Vec<usize>, day: Day, at: Timestamp) -> Result<Table, NotAvailable> {
        let members = self.filtered(row, members)?;
        let values = self.raw(row, &members, at)?;
        let features = &self.pipeline.features;
        let mut inputs = Table::new(members, values, features.columns.len(), features.has_float64);
        for step in self.pipeline.processors(day) {
            inputs.apply(step);
        }
        Ok(inputs)
    }

    fn by_symbol(&self, row: Row<'_>, instruments: &[usize], values: &[f64]) -> BTreeMap<Symbol, Vec<f64>> {
        let rows = values.chunks_exact(self.pipeline.columns().len()).map(<[f64]>::to_vec);
        instruments.iter().map(|&index| row.symbols()[index]).zip(rows).collect()
    }

    /// Every loaded instrument's features, in the model's column order.
    pub fn features(&mut self, row: Row<'_>, at: Timestamp) -> Result<BTreeMap<Symbol, Vec<f64>>, NotAvailable> {
        let all: Vec<usize> = (0..row.symbols().len()).collect();
        self.raw(row, &all, at).map(|values| self.by_symbol(row, &all, &values))
    }

    /// The same for a few instruments. One that was not loaded is left out.
    pub fn features_of(
        &mut self,
        row: Row<'_>,
        symbols: impl Iterator<Item = Symbol>,
        at: Timestamp,
    ) -> Result<BTreeMap<Symbol, Vec<f64>>, NotAvailable> {
        let indices: Vec<usize> = symbols.filter_map(|symbol| row.symbols().binary_search(&symbol).ok()).collect();
        if let Some(stream) = self.stream_for(row)? {
            stream.advance_some(row, &indices);
        }
        let values = self.values(row, &indices, at)?;
        Ok(self.by_symbol(row, &indices, &values))
    }

    /// Takes in the bars that no score from `row` on will need to read again, so that the history may drop them.
    pub(crate) fn take_in(&mut self, row: Row<'_>) {
        let Some(factors) = &self.pipeline.features.factors else { return };
        let stream = self.stream.get_or_insert_with(|| factors.stream(self.start_row, row.symbols().len()));
        let settled = row.back_to((row.number() + 1).saturating_sub(self.pipeline.steps()));
        if let Some(settled) = settled.filter(|&settled| stream.can_reach(settled)) {
            stream.advance_to(settled, settled);
        }
    }

    /// Forgets the bars that it has been fed, because some have changed.
    pub fn restart(&mut self) {
        self.stream = None;
        self.batch = Batch::default();
        self.filter_streams.fill(None);
        self.recent.clear();
    }

    /// Takes over what `earlier` has computed from an earlier reading of the history, and computes again only the
    /// instruments that have changed. Returns how many those were, or `None` if it must start from the first day.
    pub fn resume(&mut self, earlier: Self, history: &History, changes: &Changes, as_of: &AsOfPolicy) -> Option<usize> {
        if changes.only_adds_days {
            *self = earlier;
            return Some(0);
        }
        let factors = self.pipeline.features.factors.as_ref()?;
        // A sequence model needs the features of earlier days too, and a stream keeps only its last day's.
        let kept = earlier.stream.filter(|stream| !stream.has_cross_section() && self.pipeline.steps() == 1)?;
        let is_reference = |index: usize| factors.references().contains(&history.symbols()[index]);
        let mut changed: Vec<usize> =
            (0..changes.unchanged.len()).filter(|&i| changes.unchanged[i].is_none()).collect();
        let count = changed.len();
        if count * 2 > changes.unchanged.len() || changed.iter().any(|&index| is_reference(index)) {
            return None;
        }
        let mut fresh = None;
        if count > 0 {
            changed.extend((0..changes.unchanged.len()).filter(|&index| is_reference(index)));
            changed.sort_unstable();
            let subset = history.subset(&changed);
            let row = subset.at_close(history.days()[kept.last_row()?], as_of).ok()?;
            fresh.insert(factors.stream(self.start_row, changed.len())).advance_to(row, row);
        }
        let origin = |(index, old): (usize, &Option<usize>)| match *old {
            Some(old) => Some((&kept, old)),
            None => fresh.as_ref().zip(changed.binary_search(&index).ok()),
        };
        let origins: Option<Vec<_>> = changes.unchanged.iter().enumerate().map(origin).collect();
        self.stream = Some(FactorStream::assembled(&origins?));
        self.recent.clear();
        Some(count)
    }

    /// The members whose row one of the day's tables lacks.
    pub(crate) fn missing_table_rows(
        &mut self,
        row: Row<'_>,
        members: &[usize],
        at: Timestamp,
    ) -> Result<Vec<Symbol>, NotAvailable> {
        let members = self.filtered(row, members.to_vec())?;
        let mut missing = Vec::new();
        for id in self.pipeline.columns().iter().flatten() {
            missing.extend(self.pipeline.tables.missing_rows(id, row, &members, at)?);
        }
        Ok(missing)
    }

    /// What the model is given: the members' features after the processors.
    pub fn inputs(&mut self, row: Row<'_>, at: Timestamp) -> Result<BTreeMap<Symbol, Vec<f64>>, NotAvailable> {
        let table = self.processed(row, row.members(0)?.indices, row.day(), at)?;
        Ok(self.by_symbol(row, &table.instruments, &table.values))
    }

    /// The score of each of `members` that the processors keep.
    pub(crate) fn score(
        &mut self,
        row: Row<'_>,
        members: Vec<usize>,
        at: Timestamp,
    ) -> Result<Vec<(usize, f64)>, NotAvailable> {
        self.gather_earlier_steps(row, at)?;
        let today = self.processed(row, members, row.day(), at)?;
        let scores = match self.pipeline.steps() {
            1 => self.pipeline.predict(row.day(), &today.values)?,
            _ => self.pipeline.predict(row.day(), &self.sequences(&today, self.recent.len(), &today.instruments))?,
        };
        let scores = today.instruments.iter().copied().zip(scores).collect();
        self.recent.push_back((row.number(), today));
        Ok(scores)
    }

    /// Explains a score of the day that was scored last. `None` if the instrument had no score.
    pub fn explain(&self, instrument: usize) -> Result<Option<Explanation>, NotAvailable> {
        let Some((_, today)) = self.recent.back().filter(|(_, today)| today.row_of(instrument).is_some()) else {
            return Ok(None);
        };
        let row = self.sequences(today, self.recent.len() - 1, &[instrument]);
        self.pipeline.explain(self.scored_day, &row).map(Some)
    }

    fn gather_earlier_steps(&mut self, row: Row<'_>, at: Timestamp) -> Result<(), NotAvailable> {
        let wanted = (row.number() + 1).saturating_sub(self.pipeline.steps()).max(self.start_row)..row.number();
        self.recent.retain(|(number, _)| wanted.contains(number));
        let is_new_period = self.pipeline.period_of(row.day()) != self.pipeline.period_of(self.scored_day);
        if is_new_period || self.recent.front().is_some_and(|&(number, _)| number != wanted.start) {
            self.recent.clear();
        }
        self.scored_day = row.day();
        for earlier in wanted.skip(self.recent.len()).filter_map(|number| row.back_to(number)) {
            // Today's membership has been judged, and an earlier day's is carried no further.
            let inputs = self.processed(earlier, earlier.members(u32::MAX)?.indices, row.day(), at)?;
            self.recent.push_back((earlier.number(), inputs));
        }
        Ok(())
    }

    /// Builds sequences as Qlib's `TSDataSampler` does, from the first `earlier` of the recent days.
    fn sequences(&self, today: &Table, earlier: usize, instruments: &[usize]) -> Vec<f64> {
        let steps = self.pipeline.steps();
        let fill = self.pipeline.sequence.fill;
        let missing = vec![f64::NAN; self.pipeline.columns().len()];
        let mut values = Vec::with_capacity(instruments.len() * missing.len() * steps);
        for &instrument in instruments {
            let mut days = vec![None; steps - 1 - earlier];
            days.extend(
                self.recent
                    .iter()
                    .take(earlier)
                    .map(|(_, table)| table)
                    .chain([today])
                    .map(|day| day.row_of(instrument)),
            );
            let mut stand_in = if fill == Fill::EarlierOrLater { days.iter().copied().flatten().next() } else { None };
            for day in days {
                values.extend(day.or(stand_in).unwrap_or(&missing));
                if fill != Fill::Nothing {
                    stand_in = day.or(stand_in);
                }
            }
        }
        values
    }
}
