//! Four `f64` in an AVX2 register. The compiler does not find this form by itself: it turns selects into branches.
#![expect(unsafe_code, reason = "the instruction set is chosen at run time")]

use std::{
    arch::x86_64::*,
    ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub},
};

use super::arithmetic::{KEYS, Kernel, Mask, Vector, inlined};

/// Gives the kernel back if the processor cannot run it.
pub(super) fn run<K: Kernel>(kernel: K) -> Result<(), K> {
    #[target_feature(enable = "avx2,fma,popcnt")]
    fn with_avx2(kernel: impl Kernel) {
        kernel.run::<Four>();
    }

    if !is_x86_feature_detected!("avx2") || !is_x86_feature_detected!("fma") || !is_x86_feature_detected!("popcnt") {
        return Err(kernel);
    }
    // SAFETY: the processor has just been found to support these features.
    unsafe { with_avx2(kernel) };
    Ok(())
}

#[derive(Clone, Copy)]
struct Four(__m256d);

#[derive(Clone, Copy)]
struct FourFlags(__m256d);

macro_rules! avx {
    ($call:expr) => {
        // SAFETY: both types are private, and only `run` hands them out, once it has found AVX2. Loads and stores are of
        // slices that have just been cut to four values.
        unsafe { $call }
    };
}

macro_rules! operators {
    ($type:ident: $($name:ident $method:ident $instruction:ident),*) => {
        $(impl $name for $type {
            type Output = Self;

            inlined! { fn $method(self, other: Self) -> Self { Self(avx!($instruction(self.0, other.0))) } }
        })*
    };
}

operators!(Four: Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd);
operators!(FourFlags: BitAnd bitand _mm256_and_pd, BitOr bitor _mm256_or_pd);

impl Neg for Four {
    type Output = Self;

    inlined! { fn neg(self) -> Self { Self(avx!(_mm256_xor_pd(self.0, _mm256_set1_pd(-0.0)))) } }
}

impl Not for FourFlags {
    type Output = Self;

    inlined! { fn not(self) -> Self { Self(avx!(_mm256_xor_pd(self.0, _mm256_castsi256_pd(_mm256_set1_epi8(-1))))) } }
}

impl Vector for Four {
    type Mask = FourFlags;
    const WIDTH: usize = 4;

    inlined! {
        fn splat(value: f64) -> Self { Self(avx!(_mm256_set1_pd(value))) }
        fn load(values: &[f64]) -> Self { Self(avx!(_mm256_loadu_pd(values[..4].as_ptr()))) }
        fn store(self, values: &mut [f64]) { avx!(_mm256_storeu_pd(values[..4].as_mut_ptr(), self.0)) }
        fn prefetch(value: &f64) { avx!(_mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast())) }
        fn magnitude(self) -> Self { Self(avx!(_mm256_andnot_pd(_mm256_set1_pd(-0.0), self.0))) }
        fn root(self) -> Self { Self(avx!(_mm256_sqrt_pd(self.0))) }
        fn narrow(self) -> Self { Self(avx!(_mm256_cvtps_pd(_mm256_cvtpd_ps(self.0)))) }
        fn larger(self, other: Self) -> Self { Self(avx!(_mm256_max_pd(self.0, other.0))) }
        fn smaller(self, other: Self) -> Self { Self(avx!(_mm256_min_pd(self.0, other.0))) }
        fn below(self, other: Self) -> FourFlags { FourFlags(avx!(_mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0))) }
        fn at_most(self, other: Self) -> FourFlags { FourFlags(avx!(_mm256_cmp_pd::<_CMP_LE_OQ>(self.0, other.0))) }
        fn equals(self, other: Self) -> FourFlags { FourFlags(avx!(_mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0))) }
        fn is_present(self) -> FourFlags { self.equals(self) }
        fn both_present(self, other: Self) -> FourFlags {
            FourFlags(avx!(_mm256_cmp_pd::<_CMP_ORD_Q>(self.0, other.0)))
        }
        fn has_minus(self) -> FourFlags {
            let bits = avx!(_mm256_castpd_si256(self.0));
            FourFlags(avx!(_mm256_castsi256_pd(_mm256_cmpgt_epi64(_mm256_setzero_si256(), bits))))
        }
        fn count_reached(self, keys: &[f64; KEYS]) -> usize {
            let low = avx!(_mm256_castpd_ps(Self::load(keys).at_most(self).0));
            let high = avx!(_mm256_castpd_ps(Self::load(&keys[4..]).at_most(self).0));
            avx!(_mm256_movemask_ps(_mm256_blend_ps::<0b1010_1010>(low, high))).count_ones() as usize
        }
    }
}

impl Mask for FourFlags {
    type Vector = Four;

    inlined! {
        fn pick(self, then: Four, otherwise: Four) -> Four { Four(avx!(_mm256_blendv_pd(otherwise.0, then.0, self.0))) }
        fn or_zero(self, then: Four) -> Four { Four(avx!(_mm256_and_pd(self.0, then.0))) }
        fn all(self) -> bool { avx!(_mm256_movemask_pd(self.0)) == 0b1111 }
    }
}
