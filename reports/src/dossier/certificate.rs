//! A dossier's files, and what they certify.

use std::{collections::BTreeMap, path::Path};

use qlive_contracts::{BadInput, Certificate, CertificateKind, Hash, Locate, Money, PolicyRef, files};
use qlive_engine::DECISION_VERSION;
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u32 = 1;
const MANIFEST: &str = "dossier_manifest.json";
pub(super) const SUMMARY: &str = "parity.json";
pub(super) const REPORT: &str = "report.html";
pub(super) const GATES: &str = "gate_results.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format_version: u32,
    run_id: String,
    hashes: BTreeMap<String, Hash>,
}

/// What admission reads of `parity.json`.
#[derive(Deserialize)]
struct Summary {
    pass: bool,
    bundle: Hash,
    decision_version: u32,
    gate_policy: PolicyRef,
    failed_gates: Vec<String>,
    capital: Money,
    kind: Option<CertificateKind>,
    #[serde(default)]
    unchecked_gates: Vec<String>,
    #[serde(default)]
    notes: Vec<String>,
    #[serde(default)]
    largest_weight: f64,
}

/// Every file of a dossier, its manifest included, and each as that lists it.
pub struct DossierFiles(BTreeMap<String, Vec<u8>>);

/// A dossier that proves parity. Whether its failed gates may be overridden is for the caller to say.
pub struct Proof {
    pub certificate: Certificate,
    pub kind: Option<CertificateKind>,
    pub capital: Money,
    pub unchecked_gates: Vec<String>,
    pub notes: Vec<String>,
    /// The largest target weight in the backtest. It is zero for a research run.
    pub largest_weight: f64,
}

impl DossierFiles {
    pub(super) fn seal(mut contents: BTreeMap<String, Vec<u8>>, run_id: &str) -> Self {
        let hashes = contents.iter().map(|(name, bytes)| (name.clone(), Hash::of(bytes))).collect();
        let manifest = Manifest { format_version: FORMAT_VERSION, run_id: run_id.to_owned(), hashes };
        contents.insert(MANIFEST.to_owned(), serde_json::to_vec_pretty(&manifest).expect("it has only text keys"));
        Self(contents)
    }

    pub fn open(folder: &Path) -> Result<Self, BadInput> {
        let path = folder.join(MANIFEST);
        if !path.is_file() || !folder.join(SUMMARY).is_file() {
            return Err(BadInput::new(
                folder.display(),
                "not a certificate, which is the --out folder of `qlive parity` or `qlive backtest`",
            ));
        }
        let bytes = files::read(&path)?;
        files::refuse_newer(&bytes, FORMAT_VERSION, &path)?;
        let manifest: Manifest = serde_json::from_slice(&bytes).at(path.display())?;
        if !manifest.hashes.contains_key(SUMMARY) || !manifest.hashes.keys().all(|name| files::is_plain_name(name)) {
            return Err(BadInput::new(path.display(), "it does not list a dossier's files"));
        }
        let mut contents = BTreeMap::from([(MANIFEST.to_owned(), bytes)]);
        for (name, hash) in manifest.hashes {
            let cause = "damaged or edited (its hash differs); run `qlive parity` again";
            let bytes = files::read_unchanged(&folder.join(&name), hash, cause)?;
            contents.insert(name, bytes);
        }
        Ok(Self(contents))
    }

    pub fn hash(&self) -> Hash {
        Hash::of(&self.0[MANIFEST])
    }

    pub fn into_report(mut self) -> Option<Vec<u8>> {
        self.0.remove(REPORT)
    }

    /// Writes the whole folder or nothing. Writing the same dossier again does nothing.
    pub fn write(&self, folder: &Path) -> Result<(), BadInput> {
        if Self::open(folder).is_ok_and(|existing| existing.hash() == self.hash()) {
            return Ok(());
        }
        files::create_folder(folder, |staged| {
            self.0.iter().try_for_each(|(name, bytes)| files::write_whole(&staged.join(name), bytes))
        })
    }

    /// Writes into a folder that has other files too. The manifest comes last, so that half a dossier is never valid.
    pub(super) fn write_beside(&self, folder: &Path) -> Result<(), BadInput> {
        let mut in_order: Vec<_> = self.0.iter().collect();
        in_order.sort_by_key(|(name, _)| *name == MANIFEST);
        in_order.into_iter().try_for_each(|(name, bytes)| files::write_whole(&folder.join(name), bytes))
    }

    /// The certificate lists every failed gate as overridden.
    pub fn proof(&self, bundle: Hash, policy: &PolicyRef) -> Result<Proof, String> {
        let summary: Summary =
            serde_json::from_slice(&self.0[SUMMARY]).map_err(|cause| format!("{SUMMARY}: {cause}"))?;
        let Summary {
            pass,
            decision_version,
            gate_policy,
            failed_gates,
            capital,
            kind,
            unchecked_gates,
            notes,
            largest_weight,
            ..
        } = summary;
        if summary.bundle != bundle {
            return Err(format!("it is a certificate of bundle {}, not of {}", summary.bundle.short(), bundle.short()));
        }
        if !pass {
            return Err("its parity failed, so it is no certificate; its report.html says why".to_owned());
        }
        if decision_version != DECISION_VERSION {
            return Err("it is a certificate for a qlive that decides differently; run `qlive parity` again".to_owned());
        }
        if gate_policy != *policy {
            return Err(format!("it was not proved under this home's {}; run `qlive parity` with --home", policy.id));
        }
        let certificate =
            Certificate { dossier: self.hash(), bundle, decision_version, overridden: failed_gates, kind };
        Ok(Proof { certificate, kind, capital, unchecked_gates, notes, largest_weight })
    }
}
