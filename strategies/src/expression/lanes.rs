//! One value for each instrument of a block. Loops over lanes have no branches that a compiler cannot turn
//! into vector selects, and no arithmetic across lanes, so every instruction set gives the same bits.

pub(super) const LANES: usize = 16;

#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(super) struct Lanes(pub(super) [f64; LANES]);

impl Lanes {
    #[inline(always)]
    pub(super) fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub(super) fn from_fn(mut lane: impl FnMut(usize) -> f64) -> Self {
        let mut lanes = Self::splat(0.0);
        for (index, value) in lanes.0.iter_mut().enumerate() {
            *value = lane(index);
        }
        lanes
    }

    #[inline(always)]
    pub(super) fn map(&self, function: impl Fn(f64) -> f64) -> Self {
        Self::from_fn(
            #[inline(always)]
            |lane| function(self.0[lane]),
        )
    }

    #[inline(always)]
    pub(super) fn zip(&self, other: &Self, function: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(
            #[inline(always)]
            |lane| function(self.0[lane], other.0[lane]),
        )
    }
}

/// Both values are computed first, so that this is a select and not a branch.
#[inline(always)]
pub(super) fn pick(condition: bool, then: f64, otherwise: f64) -> f64 {
    if condition { then } else { otherwise }
}

/// 1 or 0.
#[inline(always)]
pub(super) fn flag(condition: bool) -> f64 {
    pick(condition, 1.0, 0.0)
}

/// A node's recent values, in a ring.
#[derive(Clone, Copy)]
pub(super) struct Past<'a> {
    pub(super) ring: &'a [Lanes],
    pub(super) today: usize,
}

impl<'a> Past<'a> {
    #[inline(always)]
    pub(super) fn ago(self, rows: usize) -> &'a Lanes {
        &self.ring[if rows <= self.today { self.today - rows } else { self.today + self.ring.len() - rows }]
    }
}
