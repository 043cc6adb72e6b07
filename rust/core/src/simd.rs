//! One kernel for every CPU: the instruction set is chosen at run time.

/// Runs `kernel` compiled for the best instruction set of this CPU. Mark the closure, and all that
/// it calls, `#[inline(always)]`: whatever is not inlined is compiled for the baseline.
///
/// The `FnOnce` bound matters too. Without it the closure is called through a shim that is not
/// inlined.
#[inline(always)]
pub fn vectorized<T>(kernel: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(kernel)
}
