//! One value for each of several fits. The loops compile to vector instructions, and since
//! none is fused or reordered, every CPU gives the same bits.

use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

/// The lasso's: a full fit and its folds.
pub const LANES: usize = 8;
pub type Lanes = Pack<LANES>;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(32))]
pub struct Pack<const N: usize>(pub [f32; N]);

// SAFETY: sixteen floats fill a multiple of the alignment, so there is no padding.
unsafe impl bytemuck::Zeroable for Pack<16> {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Pack<16> {}

impl<const N: usize> Pack<N> {
    pub const ZERO: Self = Self([0.0; N]);

    #[inline(always)]
    pub fn splat(value: f32) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(usize) -> f32) -> Self {
        let mut lanes = Self::ZERO;
        for lane in 0..N {
            lanes.0[lane] = value(lane);
        }
        lanes
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self::from_fn(|lane| self.0[lane].sqrt())
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.if_above(other, self, other)
    }

    /// `then` in the lanes where `self` is above `bar`, else `otherwise`.
    #[inline(always)]
    pub fn if_above(self, bar: Self, then: Self, otherwise: Self) -> Self {
        Self::from_fn(
            |lane| if self.0[lane] > bar.0[lane] { then.0[lane] } else { otherwise.0[lane] },
        )
    }

    #[inline(always)]
    pub fn any_above(self, bar: Self) -> bool {
        self.0.iter().zip(bar.0).fold(false, |any, (&value, bar)| any | (value > bar))
    }

    #[inline(always)]
    pub fn dot(a: &[Self], b: &[Self]) -> Self {
        let mut sum = Self::ZERO;
        for (&a, &b) in a.iter().zip(b) {
            sum += a * b;
        }
        sum
    }

    #[inline(always)]
    pub fn norm(values: &[Self]) -> Self {
        Self::dot(values, values).sqrt()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<const N: usize> $trait for Pack<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|lane| self.0[lane].$method(other.0[lane]))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<const N: usize> AddAssign for Pack<N> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<const N: usize> SubAssign for Pack<N> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
