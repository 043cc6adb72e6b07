//! One kernel for every CPU: the instruction set is chosen at run time.

use std::sync::LazyLock;

use pulp::{Arch, WithSimd};

/// The best instruction set of this CPU, unless `LEXIGAM_SIMD` names a lesser one.
static ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var("LEXIGAM_SIMD").as_deref() {
    Ok("portable") => Arch::Scalar,
    #[cfg(target_arch = "x86_64")]
    Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
    _ => Arch::new(),
});

/// The name of the instruction set in use.
pub fn name() -> &'static str {
    match *ARCH {
        Arch::Scalar => "portable",
        #[cfg(target_arch = "x86_64")]
        Arch::V3(_) => "avx2",
        _ if cfg!(target_arch = "x86_64") => "avx512",
        _ => "neon",
    }
}

/// Runs `kernel` compiled for the instruction set in use. Mark the closure, and all that it calls,
/// `#[inline(always)]`: whatever is not inlined is compiled for the baseline.
///
/// The `FnOnce` bound matters too. Without it the closure is called through a shim that is not
/// inlined.
#[inline(always)]
pub fn vectorized<T>(kernel: impl FnOnce() -> T) -> T {
    ARCH.dispatch(kernel)
}

/// For a kernel that is written in vectors. Without a known instruction set, arrays of four floats
/// still compile to vector code.
#[inline(always)]
pub fn dispatch<Op: WithSimd>(op: Op) -> Op::Output {
    match *ARCH {
        Arch::Scalar => op.with_simd(pulp::Scalar128b),
        arch => arch.dispatch(op),
    }
}

/// Starts to fetch values that come in an order which the processor cannot foresee.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for at in (0..size_of_val(values)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: the address is inside the slice, and every x86-64 processor has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(values.as_ptr().cast::<i8>().add(at)) };
    }
    _ = values;
}
