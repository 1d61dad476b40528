//! Turns the settings into bounds on sums of weights, and finds those that contradict each other.

use std::collections::BTreeMap;

use super::{
    constraint::Constraint,
    error::{Conflict, OptimiserError},
    problem::Problem,
};

/// Sums of weights that differ by no more than this differ only by rounding.
const ROUNDING: f64 = 1e-9;

/// A bound on the sum of some names' weights.
pub(super) struct Limit {
    pub(super) constraint: Constraint,
    pub(super) scope: Scope,
    pub(super) members: Vec<usize>,
    pub(super) bound: Bound,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Name,
    /// An industry is a group too.
    Group,
    Portfolio,
}

#[derive(Clone, Copy)]
pub(super) enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

impl Limit {
    /// How far `weights` are inside the bound. It is negative if they are outside.
    pub(super) fn room(&self, weights: &[f64]) -> f64 {
        let total = sum_of(&self.members, weights);
        match self.bound {
            Bound::AtLeast(least) => total - least,
            Bound::AtMost(most) => most - total,
        }
    }

    /// The name that it bounds, if it is a bound on one name.
    pub(super) fn instrument(&self) -> Option<usize> {
        (self.scope == Scope::Name).then(|| self.members[0])
    }
}

fn sum_of(members: &[usize], weights: &[f64]) -> f64 {
    members.iter().map(|&index| weights[index]).sum()
}

/// Every bound on weights that the problem has.
pub(super) fn of(problem: &Problem<'_>) -> Result<Vec<Limit>, OptimiserError> {
    let count = problem.held.len();
    let mut builder = Builder {
        problem,
        benchmark: problem.benchmark_weights(),
        limits: Vec::new(),
        floors: vec![0.0; count],
        caps: vec![0.0; count],
        capacity: 0.0,
    };
    builder.add_names().map_err(OptimiserError::Infeasible)?;
    builder.add_industries().map_err(OptimiserError::Infeasible)?;
    builder.add_groups().map_err(OptimiserError::Infeasible)?;
    builder.add_invested().map_err(OptimiserError::Infeasible)?;
    Ok(builder.limits)
}

struct Builder<'a> {
    problem: &'a Problem<'a>,
    benchmark: Vec<f64>,
    limits: Vec<Limit>,
    /// These are the least and the most weight of each name. Both are zero for one that is not eligible.
    floors: Vec<f64>,
    caps: Vec<f64>,
    /// This is the most that the bounds on names and industries allow to be invested.
    capacity: f64,
}

impl Builder<'_> {
    fn add(&mut self, scope: Scope, members: &[usize], bound: Bound, constraint: Constraint) {
        let always_holds = matches!(bound, Bound::AtLeast(least) if least <= 0.0);
        if !always_holds {
            self.limits.push(Limit { constraint, scope, members: members.to_vec(), bound });
        }
    }

    fn add_names(&mut self) -> Result<(), Conflict> {
        let settings = self.problem.settings;
        for (index, &eligible) in self.problem.eligible.iter().enumerate() {
            let mut floor = 0.0;
            let mut cap = settings.max_weight;
            if let Some(limit) = settings.max_active_weight {
                let benchmark = self.benchmark[index];
                floor = (benchmark - limit).max(0.0);
                cap = cap.min(benchmark + limit);
                self.add(Scope::Name, &[index], Bound::AtLeast(floor), Constraint::MaxUnderweight(limit));
                self.add(Scope::Name, &[index], Bound::AtMost(benchmark + limit), Constraint::MaxOverweight(limit));
            }
            if eligible {
                let limit = Constraint::MaxWeight(settings.max_weight);
                require_room(Some(index), floor, settings.max_weight, &limit)?;
                self.add(Scope::Name, &[index], Bound::AtMost(settings.max_weight), limit);
                self.floors[index] = floor;
                self.caps[index] = cap;
            } else {
                self.add(Scope::Name, &[index], Bound::AtMost(0.0), Constraint::NotEligible);
            }
        }
        Ok(())
    }

    fn add_industries(&mut self) -> Result<(), Conflict> {
        let mut industries: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, industry) in self.problem.industries.iter().enumerate() {
            match industry {
                Some(industry) => industries.entry(industry).or_default().push(index),
                None => self.capacity += self.caps[index],
            }
        }
        industries.iter().try_for_each(|(industry, members)| self.add_industry(industry, members))
    }

    fn add_industry(&mut self, industry: &str, members: &[usize]) -> Result<(), Conflict> {
        let mut floor = sum_of(members, &self.floors);
        let mut cap = sum_of(members, &self.caps);
        if let Some(limit) = self.problem.settings.max_industry_active_weight {
            let benchmark = sum_of(members, &self.benchmark);
            floor = floor.max(benchmark - limit);
            cap = cap.min(benchmark + limit);
            let under = Constraint::MaxIndustryUnderweight { industry: industry.to_owned(), limit };
            let over = Constraint::MaxIndustryOverweight { industry: industry.to_owned(), limit };
            self.add(Scope::Group, members, Bound::AtLeast(benchmark - limit), under);
            self.add(Scope::Group, members, Bound::AtMost(benchmark + limit), over);
        }
        if let Some(limit) = self.problem.settings.max_industry_weight {
            let constraint = Constraint::MaxIndustryWeight { industry: industry.to_owned(), limit };
            require_room(None, floor, limit, &constraint)?;
            cap = cap.min(limit);
            self.add(Scope::Group, members, Bound::AtMost(limit), constraint);
        }
        self.capacity += cap;
        Ok(())
    }

    fn add_groups(&mut self) -> Result<(), Conflict> {
        for group in self.problem.groups {
            let constraint = Constraint::MaxGroupWeight { group: group.name.clone(), limit: group.max_weight };
            require_room(None, sum_of(&group.members, &self.floors), group.max_weight, &constraint)?;
            self.add(Scope::Group, &group.members, Bound::AtMost(group.max_weight), constraint);
        }
        Ok(())
    }

    fn add_invested(&mut self) -> Result<(), Conflict> {
        let min_invested = self.problem.settings.min_invested;
        let max_invested = self.problem.settings.max_invested;
        if self.capacity < min_invested - ROUNDING {
            let eligible = self.problem.eligible.iter().filter(|&&eligible| eligible).count();
            return Err(Conflict::TooLittleCapacity { eligible, capacity: self.capacity, min_invested });
        }
        let all: Vec<usize> = (0..self.caps.len()).collect();
        self.add(Scope::Portfolio, &all, Bound::AtLeast(min_invested), Constraint::MinInvested(min_invested));
        self.add(Scope::Portfolio, &all, Bound::AtMost(max_invested), Constraint::MaxInvested(max_invested));
        Ok(())
    }
}

fn require_room(instrument: Option<usize>, needed: f64, most: f64, limit: &Constraint) -> Result<(), Conflict> {
    if needed > most + ROUNDING {
        return Err(Conflict::BenchmarkOverLimit { instrument, needed, limit: limit.clone() });
    }
    Ok(())
}
