//! The operations that kernels are written in, and their plain form for one `f64`.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

/// How many keys a value is compared with at once.
pub(crate) const KEYS: usize = 8;

pub(crate) trait Vector:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    type Mask: Mask<Vector = Self>;
    const WIDTH: usize;

    fn splat(value: f64) -> Self;
    /// Loads a vector from the start of `values`.
    fn load(values: &[f64]) -> Self;
    fn store(self, values: &mut [f64]);
    /// Starts to bring `value` into the cache.
    fn prefetch(value: &f64);
    fn magnitude(self) -> Self;
    fn root(self) -> Self;
    /// Rounds to f32.
    fn narrow(self) -> Self;
    /// `other`, if either is NaN or both are zero.
    fn larger(self, other: Self) -> Self;
    /// As with `larger`, it gives `other` if either is NaN or both are zero.
    fn smaller(self, other: Self) -> Self;
    fn below(self, other: Self) -> Self::Mask;
    fn at_most(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    fn is_present(self) -> Self::Mask;
    fn both_present(self, other: Self) -> Self::Mask;
    fn has_minus(self) -> Self::Mask;
    /// How many of the keys are at most the value, which every lane must hold.
    fn count_reached(self, keys: &[f64; KEYS]) -> usize;
}

pub(crate) trait Mask: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {
    type Vector: Vector;

    fn pick(self, then: Self::Vector, otherwise: Self::Vector) -> Self::Vector;
    fn or_zero(self, then: Self::Vector) -> Self::Vector;
    fn all(self) -> bool;
}

#[inline(always)]
pub(crate) fn pick<M: Mask>(condition: M, then: M::Vector, otherwise: M::Vector) -> M::Vector {
    condition.pick(then, otherwise)
}

/// Gives 1 where the condition holds, and 0 elsewhere.
#[inline(always)]
pub(crate) fn flag<M: Mask>(condition: M) -> M::Vector {
    condition.or_zero(Vector::splat(1.0))
}

/// Work that is compiled for each instruction set, as far as it is inlined into `run`.
pub(crate) trait Kernel {
    fn run<V: Vector>(self);
}

/// Defines methods that are always inlined, since only then are they compiled for the caller's instruction set.
macro_rules! inlined {
    ($($method:item)*) => { $(#[inline(always)] $method)* };
}
#[cfg(target_arch = "x86_64")]
pub(super) use inlined;

impl Vector for f64 {
    type Mask = bool;
    const WIDTH: usize = 1;

    inlined! {
        fn splat(value: f64) -> Self { value }
        fn load(values: &[f64]) -> Self { values[0] }
        fn store(self, values: &mut [f64]) { values[0] = self }
        fn prefetch(_: &f64) {}
        fn magnitude(self) -> Self { self.abs() }
        fn root(self) -> Self { self.sqrt() }
        fn narrow(self) -> Self { f64::from(self as f32) }
        fn larger(self, other: Self) -> Self { pick(self > other, self, other) }
        fn smaller(self, other: Self) -> Self { pick(self < other, self, other) }
        fn below(self, other: Self) -> bool { self < other }
        fn at_most(self, other: Self) -> bool { self <= other }
        fn equals(self, other: Self) -> bool { self == other }
        fn is_present(self) -> bool { !self.is_nan() }
        fn both_present(self, other: Self) -> bool { !self.is_nan() && !other.is_nan() }
        fn has_minus(self) -> bool { self.is_sign_negative() }
        fn count_reached(self, keys: &[f64; KEYS]) -> usize { keys.iter().filter(|&&key| key <= self).count() }
    }
}

impl Mask for bool {
    type Vector = f64;

    inlined! {
        fn pick(self, then: f64, otherwise: f64) -> f64 { if self { then } else { otherwise } }
        fn or_zero(self, then: f64) -> f64 { self.pick(then, 0.0) }
        fn all(self) -> bool { self }
    }
}
