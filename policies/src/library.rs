//! Loading policies, and holding each to the hash under which it was locked.

use std::{collections::BTreeMap, fs, ops::Deref, path::Path, sync::Arc};

use qlive_contracts::{BadInput, Hash, Locate, PolicyRef, files};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use crate::{
    account::AccountPolicy, as_of::AsOfPolicy, cost::CostPolicy, execution::ExecutionPolicy, gates::GatesPolicy,
    market::MarketPolicy, promotion::PromotionPolicy, risk::RiskPolicy,
};

/// The ids of the built-in policies.
pub mod ids {
    pub const MARKET: &str = "market_cn_v1";
    pub const AS_OF: &str = "as_of_standard_v1";
    pub const ACCOUNT: &str = "account_standard_v1";
    pub const COST: &str = "cost_retail_v1";
    pub const EXECUTION: &str = "execution_standard_v1";
    pub const GATES: &str = "gates_standard_v1";
    pub(crate) const PROMOTION: &str = "promotion_standard_v1";
    pub const RISK: &str = "risk_standard_v2";
    pub const INTRADAY_RISK: &str = "risk_intraday_v1";
    pub const CONCENTRATED_RISK: &str = "risk_concentrated_v1";
    pub const RESEARCH_RISK: &str = "risk_research_v1";
}

const LOCK_FILE: &str = "lock.json";
const BUILT_IN_LOCK: &str = include_str!("../frozen/lock.json");
const BUILT_IN: [(&str, &str); 17] = [
    (ids::ACCOUNT, include_str!("../frozen/account_standard_v1.yaml")),
    (ids::MARKET, include_str!("../frozen/market_cn_v1.yaml")),
    (ids::AS_OF, include_str!("../frozen/as_of_standard_v1.yaml")),
    (ids::COST, include_str!("../frozen/cost_retail_v1.yaml")),
    (ids::EXECUTION, include_str!("../frozen/execution_standard_v1.yaml")),
    ("execution_auction_v1", include_str!("../frozen/execution_auction_v1.yaml")),
    ("execution_twap_v1", include_str!("../frozen/execution_twap_v1.yaml")),
    ("execution_vwap_v1", include_str!("../frozen/execution_vwap_v1.yaml")),
    ("execution_participation_v1", include_str!("../frozen/execution_participation_v1.yaml")),
    ("execution_passive_v1", include_str!("../frozen/execution_passive_v1.yaml")),
    (ids::GATES, include_str!("../frozen/gates_standard_v1.yaml")),
    (ids::PROMOTION, include_str!("../frozen/promotion_standard_v1.yaml")),
    ("risk_standard_v1", include_str!("../frozen/risk_standard_v1.yaml")),
    (ids::RISK, include_str!("../frozen/risk_standard_v2.yaml")),
    (ids::INTRADAY_RISK, include_str!("../frozen/risk_intraday_v1.yaml")),
    (ids::CONCENTRATED_RISK, include_str!("../frozen/risk_concentrated_v1.yaml")),
    (ids::RESEARCH_RISK, include_str!("../frozen/risk_research_v1.yaml")),
];

type Lock = BTreeMap<String, Hash>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PolicyError {
    #[error("there is no {kind} policy {id:?} (known: {known}); a new one needs `qlive policies lock` and a restart")]
    Unknown { kind: &'static str, id: String, known: String },
    #[error("policy {id} is not the one that was recorded under that id; restore its file and its lock entry")]
    Changed { id: String },
    #[error("policy {id} names the board {board:?}, which the market policy does not have")]
    UnknownBoard { id: String, board: String },
}

/// A policy with its identity.
#[derive(Debug)]
pub struct Frozen<T> {
    reference: PolicyRef,
    rules: T,
}

impl<T> Frozen<T> {
    pub fn reference(&self) -> &PolicyRef {
        &self.reference
    }

    /// Confirms that this is the very policy that a journal or tape recorded.
    pub fn matching(self: Arc<Self>, recorded: &PolicyRef) -> Result<Arc<Self>, PolicyError> {
        if self.reference == *recorded { Ok(self) } else { Err(PolicyError::Changed { id: recorded.id.clone() }) }
    }
}

impl<T> Deref for Frozen<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.rules
    }
}

type ById<T> = BTreeMap<String, Arc<Frozen<T>>>;
type Found<T> = Result<Arc<Frozen<T>>, PolicyError>;

/// The built-in policies and a home's own.
#[derive(Debug, Default)]
pub struct Library {
    market: ById<MarketPolicy>,
    as_of: ById<AsOfPolicy>,
    account: ById<AccountPolicy>,
    cost: ById<CostPolicy>,
    risk: ById<RiskPolicy>,
    execution: ById<ExecutionPolicy>,
    gates: ById<GatesPolicy>,
    promotion: ById<PromotionPolicy>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Market,
    AsOf,
    Account,
    Cost,
    Risk,
    Execution,
    Gates,
    Promotion,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<T> {
    id: String,
    kind: Kind,
    rules: T,
}

impl Library {
    pub fn built_in() -> Self {
        let mut library = Self::default();
        let lock = built_in_lock();
        for (id, text) in BUILT_IN {
            let text = files::decode(text.as_bytes()).expect("source files are UTF-8");
            let added = library.add(&text, id).expect("the built-in policies are tested");
            assert_eq!(lock.get(id), Some(&added.hash), "built-in policy {id} differs from its lock");
        }
        library
    }

    /// The built-in policies and one more that no lock holds, for tests.
    pub fn with(text: &str) -> Result<Self, BadInput> {
        let mut library = Self::built_in();
        library.add(text, "the policy").map(|_| library)
    }

    /// Adds the policies of `folder` to the built-in ones. Each must be locked and unchanged.
    pub fn open(folder: &Path) -> Result<Self, BadInput> {
        let (library, unlocked) = Self::scan(folder)?;
        match unlocked.first() {
            None => Ok(library),
            Some(PolicyRef { id, .. }) => {
                let cause = format!("policy {id} is not locked; freeze it with `qlive policies lock`");
                Err(BadInput::new(folder.display(), cause))
            }
        }
    }

    /// Freezes the policies that are new in `folder`, and returns them.
    pub fn lock_new(folder: &Path) -> Result<Vec<PolicyRef>, BadInput> {
        let (_, unlocked) = Self::scan(folder)?;
        let mut lock = read_lock(folder)?;
        lock.extend(unlocked.iter().map(|policy| (policy.id.clone(), policy.hash)));
        let path = folder.join(LOCK_FILE);
        files::write_whole(&path, serde_json::to_string_pretty(&lock).at(path.display())? + "\n")?;
        Ok(unlocked)
    }

    /// The ids of every execution policy, in order.
    pub fn execution_ids(&self) -> impl Iterator<Item = &str> {
        self.execution.keys().map(String::as_str)
    }

    /// Writes the built-in policies for people to read and copy.
    pub fn write_built_in(folder: &Path) -> Result<(), BadInput> {
        BUILT_IN.iter().try_for_each(|(id, text)| files::write_whole(&folder.join(format!("{id}.yaml")), text))
    }

    /// Reads every policy, and returns with them those that no lock knows.
    fn scan(folder: &Path) -> Result<(Self, Vec<PolicyRef>), BadInput> {
        let mut library = Self::built_in();
        let mut lock = read_lock(folder)?;
        lock.extend(built_in_lock());
        let entries = fs::read_dir(folder).at(folder.display())?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml"));
        paths.retain(|path| path.file_name().is_some_and(|name| files::is_plain_name(&name.to_string_lossy())));
        paths.sort();
        let mut unlocked = Vec::new();
        for path in paths {
            let place = path.display().to_string();
            let policy = library.add(&files::read_text(&path)?, &place)?;
            match lock.insert(policy.id.clone(), policy.hash) {
                None => unlocked.push(policy),
                Some(hash) if hash == policy.hash => {}
                Some(_) => {
                    let cause = format!(
                        "policy {} is frozen and this file differs from it; restore the file, and put the change \
                         in a copy with a new id",
                        policy.id
                    );
                    return Err(BadInput::new(place, cause));
                }
            }
        }
        Ok((library, unlocked))
    }

    fn add(&mut self, text: &str, place: &str) -> Result<PolicyRef, BadInput> {
        let Document::<IgnoredAny> { id, kind, .. } = files::parse_yaml(text, place)?;
        if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
            return Err(BadInput::new(place, format!("id {id:?} may hold only letters, digits, '_', '-' and '.'")));
        }
        // Editors add or drop a final line end without changing what a file says.
        let reference = PolicyRef { id, hash: Hash::of(text.trim_end()) };
        let source = Source { text, place, reference: &reference };
        match kind {
            Kind::Market => source.add_to(&mut self.market, MarketPolicy::validate),
            Kind::AsOf => source.add_to(&mut self.as_of, |_| Ok(())),
            Kind::Account => source.add_to(&mut self.account, AccountPolicy::validate),
            Kind::Cost => source.add_to(&mut self.cost, |_| Ok(())),
            Kind::Gates => source.add_to(&mut self.gates, |_| Ok(())),
            Kind::Promotion => source.add_to(&mut self.promotion, PromotionPolicy::validate),
            Kind::Risk => source.add_to(&mut self.risk, RiskPolicy::validate),
            Kind::Execution => source.add_to(&mut self.execution, ExecutionPolicy::validate),
        }?;
        Ok(reference)
    }

    pub fn market(&self, id: &str) -> Found<MarketPolicy> {
        find(&self.market, "market", id)
    }

    pub fn as_of(&self, id: &str) -> Found<AsOfPolicy> {
        find(&self.as_of, "as_of", id)
    }

    pub fn account(&self, id: &str) -> Found<AccountPolicy> {
        find(&self.account, "account", id)
    }

    pub fn cost(&self, id: &str) -> Found<CostPolicy> {
        find(&self.cost, "cost", id)
    }

    pub fn gates(&self, id: &str) -> Found<GatesPolicy> {
        find(&self.gates, "gates", id)
    }

    pub fn promotion(&self, id: &str) -> Found<PromotionPolicy> {
        find(&self.promotion, "promotion", id)
    }

    pub fn risk(&self, id: &str) -> Found<RiskPolicy> {
        find(&self.risk, "risk", id)
    }

    pub fn execution(&self, id: &str) -> Found<ExecutionPolicy> {
        find(&self.execution, "execution", id)
    }
}

struct Source<'a> {
    text: &'a str,
    place: &'a str,
    reference: &'a PolicyRef,
}

impl Source<'_> {
    fn add_to<T: DeserializeOwned>(
        &self,
        policies: &mut ById<T>,
        validate: fn(&T) -> Result<(), String>,
    ) -> Result<(), BadInput> {
        let Document { rules, .. } = files::parse_yaml(self.text, self.place)?;
        validate(&rules).at(self.place)?;
        policies.insert(self.reference.id.clone(), Arc::new(Frozen { reference: self.reference.clone(), rules }));
        Ok(())
    }
}

fn find<T>(policies: &ById<T>, kind: &'static str, id: &str) -> Found<T> {
    policies.get(id).cloned().ok_or_else(|| PolicyError::Unknown {
        kind,
        id: id.to_owned(),
        known: policies.keys().cloned().collect::<Vec<_>>().join(", "),
    })
}

fn built_in_lock() -> Lock {
    serde_json::from_str(BUILT_IN_LOCK).expect("the built-in lock is tested")
}

fn read_lock(folder: &Path) -> Result<Lock, BadInput> {
    let path = folder.join(LOCK_FILE);
    if path.exists() { files::read_json(&path) } else { Ok(Lock::new()) }
}
