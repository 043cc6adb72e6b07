//! One value for each of eight fits. The loops compile to single vector instructions, and since
//! none is fused or reordered, every CPU gives the same bits.

use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

pub const LANES: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(32))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(usize) -> f32) -> Self {
        let mut lanes = Self::ZERO;
        for lane in 0..LANES {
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
        impl $trait for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|lane| self.0[lane].$method(other.0[lane]))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Lanes {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
