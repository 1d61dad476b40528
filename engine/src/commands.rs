//! What people tell the engine. Repeating a command that has taken effect changes nothing.

use qlive_contracts::{
    Admission, Command, Decision, Fact, HaltScope, Instance, InstanceName, InstanceSpec, Money, PlanId, Signature,
    Stage, Venue, Verdict,
};
use qlive_policies::PolicyError;

use crate::{DECISION_VERSION, Turn};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CommandError {
    #[error("there is no instance {0}; `qlive status` lists them")]
    UnknownInstance(InstanceName),
    #[error("an instance named {0} exists already; choose another name")]
    NameTaken(InstanceName),
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error("plan {0} is unknown, finished or expired; `qlive plans` lists them")]
    PlanNotOpen(PlanId),
    #[error("plan {0} has another hash than the one given; look at it again")]
    WrongHash(PlanId),
    #[error("plan {plan} has lines 1 to {lines}, and no line {line}")]
    UnknownLine { plan: PlanId, line: u32, lines: usize },
    #[error("line {line} of plan {plan} is {outcome}, which is final")]
    LineIsOver { plan: PlanId, line: u32, outcome: &'static str },
    #[error("{instance} is at stage {stage}, where nothing is approved; change that with `qlive stage`")]
    NotAtApprove { instance: InstanceName, stage: Stage },
    #[error("stage {0} needs a certificate of this bundle: run `qlive parity`, and give its dossier as --certificate")]
    Uncertified(Stage),
    #[error("that is not what is halted: {0} is; resume that")]
    OtherHalt(HaltScope),
    #[error("the account has {0} CNY that no instance has; deposit more, or deploy with less and adopt holdings")]
    NoCapital(Money),
    #[error("{0}")]
    Books(String),
}

/// Whether an instance with this admission may send orders under this program.
pub fn is_admitted(spec: &InstanceSpec, admission: Option<&Admission>) -> bool {
    admission.is_some_and(|admission| match admission {
        Admission::Certified(proof) => proof.bundle == spec.bundle && proof.decision_version == DECISION_VERSION,
        Admission::Simulation => spec.venue == Venue::Paper,
    })
}

fn check_admission(spec: &InstanceSpec, stage: Stage, admission: Option<&Admission>) -> Result<(), CommandError> {
    if stage == Stage::Advice || is_admitted(spec, admission) { Ok(()) } else { Err(CommandError::Uncertified(stage)) }
}

impl Turn<'_> {
    pub(crate) fn obey(&mut self, command: &Command, by: &Signature) -> Result<(), CommandError> {
        let by = by.clone();
        let fact = match command {
            Command::Deploy { spec, stage, admission } => self.deploy(spec, *stage, admission.as_ref(), by)?,
            Command::SetStage { instance, stage, admission } => {
                self.set_stage(instance, *stage, admission.as_ref(), by)?
            }
            Command::Decide(decision) => {
                let lines = self.lines_to_decide(decision)?;
                (!lines.is_empty()).then(|| Fact::Decided { decision: Decision { lines, ..decision.clone() }, by })
            }
            Command::Halt(scope) => (!self.is_halted(scope)?).then(|| Fact::Halted { scope: scope.clone(), by }),
            Command::Resume(scope) => self.resume(scope, by)?,
            Command::Settle { number, instance } => return self.settle(*number, instance.as_ref(), &by),
            Command::Disown(order) => return self.disown(*order, &by),
            Command::Adopt { instance, holdings } => return self.adopt(instance, holdings, &by),
            Command::Adjust { instance, cash, holding } => return self.adjust(instance, *cash, *holding, &by),
            Command::EnterFills { instance, fills, known } => return self.enter_fills(instance, fills, *known, &by),
            Command::VoidFill { instance, number, fill, known } => {
                return self.void_fill(instance, (*number, fill), *known, &by);
            }
        };
        fact.into_iter().for_each(|fact| self.record(fact));
        Ok(())
    }

    pub(crate) fn instance(&self, name: &InstanceName) -> Result<&Instance, CommandError> {
        self.state.instances.get(name).ok_or_else(|| CommandError::UnknownInstance(name.clone()))
    }

    fn set_stage(
        &mut self,
        name: &InstanceName,
        stage: Stage,
        admission: Option<&Admission>,
        by: Signature,
    ) -> Result<Option<Fact>, CommandError> {
        let current = self.instance(name)?.stage;
        let instance = &self.state.instances[name];
        // A person may always lower trust.
        if stage > current || admission.is_some() {
            check_admission(&instance.spec, stage, admission.or(instance.admission.as_ref()))?;
        }
        if let Some(admission) = admission.filter(|&new| instance.admission.as_ref() != Some(new)) {
            self.record(Fact::Admitted { instance: name.clone(), admission: admission.clone(), by: by.clone() });
        }
        Ok((current != stage).then(|| Fact::StageChanged { instance: name.clone(), stage, by }))
    }

    fn deploy(
        &mut self,
        spec: &InstanceSpec,
        stage: Stage,
        admission: Option<&Admission>,
        by: Signature,
    ) -> Result<Option<Fact>, CommandError> {
        check_admission(spec, stage, admission)?;
        let account = &self.state.account;
        let spare = account.opened_on.filter(|_| spec.venue == Venue::Live).map(|_| account.unassigned.cash);
        match self.state.instances.get(&spec.name) {
            Some(existing) if existing.spec == *spec && existing.stage == stage => return Ok(None),
            Some(_) => return Err(CommandError::NameTaken(spec.name.clone())),
            None if let Some(spare) = spare.filter(|&spare| spare < spec.capital) => {
                return Err(CommandError::NoCapital(spare));
            }
            None => self.instance_rules.insert(spec.name.clone(), self.rules.of_instance(&spec.policies)?),
        };
        Ok(Some(Fact::Deployed { spec: Box::new(spec.clone()), stage, admission: admission.cloned(), by }))
    }

    fn is_halted(&self, scope: &HaltScope) -> Result<bool, CommandError> {
        if let HaltScope::Instance(name) = scope {
            self.instance(name)?;
        }
        Ok(self.state.halts.iter().any(|halt| halt.scope == *scope))
    }

    fn resume(&self, scope: &HaltScope, by: Signature) -> Result<Option<Fact>, CommandError> {
        if self.is_halted(scope)? {
            return Ok(Some(Fact::Resumed { scope: scope.clone(), by }));
        }
        let in_the_way = match scope {
            HaltScope::Everything => self.state.halts.first(),
            HaltScope::Instance(name) => self.state.halt_of(name),
        };
        in_the_way.map_or(Ok(None), |halt| Err(CommandError::OtherHalt(halt.scope.clone())))
    }

    /// The lines whose verdict the decision changes.
    fn lines_to_decide(&self, decision: &Decision) -> Result<Vec<u32>, CommandError> {
        let plan = || decision.plan.clone();
        let open = self.state.plans.get(&decision.plan).filter(|open| self.now < open.plan.expires_at);
        let open = open.ok_or_else(|| CommandError::PlanNotOpen(plan()))?;
        if open.hash != decision.plan_hash {
            return Err(CommandError::WrongHash(plan()));
        }
        let stage = self.instance(&open.plan.instance)?.stage;
        if decision.verdict == Verdict::Approved && stage != Stage::Approve {
            return Err(CommandError::NotAtApprove { instance: open.plan.instance.clone(), stage });
        }
        if let Some(&line) = decision.lines.iter().find(|&&line| open.line(line).is_none()) {
            return Err(CommandError::UnknownLine { plan: plan(), line, lines: open.plan.lines.len() });
        }
        let mut changed = Vec::new();
        for (line, progress) in open.lines().filter(|(_, progress)| progress.verdict != Some(decision.verdict)) {
            let is_named = decision.lines.contains(&line.number);
            let rejected = progress.verdict.filter(|&verdict| verdict == Verdict::Rejected).map(Verdict::word);
            match rejected.or(progress.end.map(|end| end.word())) {
                Some(outcome) if is_named => {
                    return Err(CommandError::LineIsOver { plan: plan(), line: line.number, outcome });
                }
                None if is_named || decision.lines.is_empty() => changed.push(line.number),
                _ => {}
            }
        }
        Ok(changed)
    }
}
