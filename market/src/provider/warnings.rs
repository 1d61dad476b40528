//! What a folder lacks for a universe. Qlib passes over these things without a word, which hides real mistakes too.

use qlive_contracts::{
    BadInput,
    bundle::{Manifest, Universe},
};

use super::{load::Provider, source::Source};

const NAMES_SHOWN: usize = 3;

impl Provider {
    /// Names the members that are passed over, because they are no instruments or have no features.
    pub fn passed_over_warning(&self, universe: &Universe) -> Result<Option<String>, BadInput> {
        let (Source::Qlib(folder), Universe::Market(market)) = (&self.source, universe) else { return Ok(None) };
        let list = folder.market(market)?;
        let without_features = list.listed.iter().filter(|(_, (name, _))| !folder.has_features(name));
        let mut names: Vec<String> = list.unknown.into_keys().collect();
        names.extend(without_features.map(|(symbol, _)| symbol.to_string()));
        if names.is_empty() {
            return Ok(None);
        }
        let mut shown = names[..names.len().min(NAMES_SHOWN)].join(", ");
        if names.len() > NAMES_SHOWN {
            shown += &format!(" and {} more", names.len() - NAMES_SHOWN);
        }
        Ok(Some(format!("{market} lists {shown}, with no features to read; as in Qlib, such a name is passed over")))
    }

    /// Names each of `fields` that an instrument with bars has no file for.
    pub fn missing_field_warnings(&self, universe: &Universe, fields: &[&str]) -> Result<Vec<String>, BadInput> {
        let mut listed = self.listed(universe)?;
        if let Source::Qlib(folder) = &self.source {
            listed.retain(|_, (name, _)| folder.has_features(name));
        }
        let warning = |field: &&str| {
            let mut lacking = listed.iter().filter(|&(&symbol, (folder, _))| !self.has_field(symbol, folder, field));
            let (first, _) = lacking.next()?;
            let which = match lacking.count() {
                others if others + 1 == listed.len() => String::new(),
                0 => format!(" for {first}"),
                others => format!(" for {first} and {others} other instruments"),
            };
            Some(format!("{} has no ${field}{which}, so it reads as NaN", self.root.display()))
        };
        Ok(fields.iter().filter_map(warning).collect())
    }

    /// The same for the bars that a strategy reads.
    pub fn missing_field_warnings_for(&self, manifest: &Manifest, fields: &[&str]) -> Result<Vec<String>, BadInput> {
        match self.minute_folder_for(&manifest.research)? {
            Some(minutes) => minutes.missing_field_warnings(&manifest.universe, fields),
            None => self.missing_field_warnings(&manifest.universe, fields),
        }
    }

    /// Qlib would score a name that has features, whatever it is. qlive cannot, so it refuses the days of such a member.
    pub(super) fn refuse_unknown_members_with_bars(
        &self,
        universe: &Universe,
        first_row: usize,
    ) -> Result<(), BadInput> {
        let (Source::Qlib(folder), Universe::Market(market)) = (&self.source, universe) else { return Ok(()) };
        let Some(&first_day) = self.days.get(first_row) else { return Ok(()) };
        for (name, member) in folder.market(market)?.unknown {
            if member.until >= first_day && folder.has_features(&name) {
                return Err(member.refusal);
            }
        }
        Ok(())
    }
}
