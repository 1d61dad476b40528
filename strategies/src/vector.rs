//! Chooses the instruction set at run time, so that one binary suits every processor.

/// With `use_avx2` false, or on other processors, the same code runs as compiled for the baseline. Only what is
/// inlined into `work` is compiled twice.
#[inline(always)]
pub(crate) fn vectorised(use_avx2: bool, work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if use_avx2 && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(work: impl FnOnce()) {
            work();
        }
        #[expect(unsafe_code, reason = "the instruction set is chosen at run time")]
        // SAFETY: the processor has just been found to support both features.
        return unsafe { with_avx2(work) };
    }
    _ = use_avx2;
    work();
}
