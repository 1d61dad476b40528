//! Arithmetic on as many numbers at once as the processor takes. The instruction set is chosen at run time, so that one
//! binary suits every processor, and each operation gives the bits that it gives on a plain `f64`.

mod arithmetic;
#[cfg(target_arch = "x86_64")]
mod avx2;

pub(crate) use self::arithmetic::{KEYS, Kernel, Mask, Vector, flag, pick};

/// With `use_avx2` false, or on other processors, the vector is one `f64`.
pub(crate) fn run(use_avx2: bool, kernel: impl Kernel) {
    #[cfg(target_arch = "x86_64")]
    let Some(kernel) = (if use_avx2 { avx2::run(kernel).err() } else { Some(kernel) }) else {
        return;
    };
    _ = use_avx2;
    kernel.run::<f64>();
}
