//! Features, processors and model together: the one scorer of daemon and replay.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use qlive_contracts::{
    BadInput, Locate, Price, Score, ScoreSource, Scores, Symbol,
    bundle::{Bundle, MANIFEST_FILE, Manifest, Model},
};
use qlive_market::{History, NotAvailable, Provider, Row};

use crate::{
    FactorStream, Factors, LookAhead,
    lightgbm::Forest,
    processor::{self, Table},
};

/// A bundle that has been compiled and checked.
#[derive(Debug)]
pub struct Strategy {
    manifest: Manifest,
    factors: Factors,
    forest: Forest,
}

impl Strategy {
    pub fn load(bundle: &Bundle) -> Result<Arc<Self>, BadInput> {
        let manifest = bundle.manifest().clone();
        let place = bundle.place(MANIFEST_FILE);
        let factors = Factors::compile(&manifest.features, &place, LookAhead::Refused)?;
        let columns = manifest.features.len();
        manifest.processors.iter().try_for_each(|step| processor::validate(step, columns)).at(&place)?;
        let Model::Lightgbm { file } = &manifest.model;
        let forest = Forest::parse(&bundle.text(file)?, &bundle.place(file))?;
        if forest.columns != columns {
            let cause = format!("the model takes {} columns, but there are {columns} features", forest.columns);
            return Err(BadInput::new(bundle.place(file), cause));
        }
        Ok(Arc::new(Self { manifest, factors, forest }))
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// What the features read, and what prices and feed bars need.
    pub fn fields(&self) -> Vec<&str> {
        let fields: BTreeSet<&str> = self.factors.fields().chain(["close", "factor", "volume"]).collect();
        fields.into_iter().collect()
    }

    /// The model alone, on rows of processed features.
    pub fn predict(&self, rows: &[f64]) -> Vec<f64> {
        self.forest.predict(rows)
    }

    pub fn references(&self) -> &[Symbol] {
        self.factors.references()
    }

    /// Reads the history that the strategy needs, and starts a scorer for it.
    pub fn start(self: &Arc<Self>, provider: &Provider) -> Result<(History, Scorer), BadInput> {
        let start_row = self.manifest.stream_start.map_or(0, |day| provider.row_from(day));
        let history = self.factors.load(provider, &self.manifest.universe, &self.fields(), start_row)?;
        let stream = self.factors.stream(start_row, history.symbols().len());
        Ok((history, Scorer { strategy: Arc::clone(self), start_row, stream }))
    }
}

#[derive(Debug)]
pub struct Scorer {
    strategy: Arc<Strategy>,
    start_row: usize,
    stream: FactorStream,
}

impl Scorer {
    fn advance_to(&mut self, row: Row<'_>) -> Result<(), NotAvailable> {
        if row.number() < self.start_row {
            return Err(NotAvailable::BeforeStream(row.day()));
        }
        if !self.stream.can_reach(row) {
            self.stream = self.strategy.factors.stream(self.start_row, row.symbols().len());
        }
        self.stream.advance_to(row, row);
        Ok(())
    }

    fn processed(&mut self, row: Row<'_>, members: Vec<usize>) -> Result<Table, NotAvailable> {
        self.advance_to(row)?;
        let values = members.iter().flat_map(|&index| self.stream.values(index)).map(f64::from).collect();
        let mut inputs = Table::new(members, values, self.strategy.forest.columns);
        self.strategy.manifest.processors.iter().for_each(|step| inputs.apply(step));
        Ok(inputs)
    }

    /// Every loaded instrument's features, in the model's column order.
    pub fn features(&mut self, row: Row<'_>) -> Result<BTreeMap<Symbol, Vec<f64>>, NotAvailable> {
        self.advance_to(row)?;
        let values = |(index, &symbol): (usize, &Symbol)| (symbol, self.stream.values(index).map(f64::from).collect());
        Ok(row.symbols().iter().enumerate().map(values).collect())
    }

    /// What the model is given: the members' features after the processors.
    pub fn inputs(&mut self, row: Row<'_>) -> Result<BTreeMap<Symbol, Vec<f64>>, NotAvailable> {
        let table = self.processed(row, row.members(0)?.indices)?;
        let rows = table.values.chunks_exact(self.strategy.forest.columns).map(<[f64]>::to_vec);
        Ok(table.instruments.iter().map(|&index| row.symbols()[index]).zip(rows).collect())
    }

    /// Scores the members of a day of the history that the scorer was started with.
    pub fn score(&mut self, row: Row<'_>, membership_carry_days: u32) -> Result<Scores, NotAvailable> {
        let members = row.members(membership_carry_days)?;
        let inputs = self.processed(row, members.indices)?;
        let score = |(&index, value): (&usize, f64)| Score {
            symbol: row.symbols()[index],
            value,
            close: row.last_traded(index).and_then(|row| row.raw_price("close", index, Price(1))).unwrap_or_default(),
            suspended: row.value("close", index).is_nan(),
        };
        let scores = inputs.instruments.iter().zip(self.strategy.predict(&inputs.values)).map(score);
        Ok(Scores {
            source: ScoreSource::History,
            members_as_of: members.carried_from,
            scores: scores.filter(|score| score.value.is_finite()).collect(),
        })
    }
}
