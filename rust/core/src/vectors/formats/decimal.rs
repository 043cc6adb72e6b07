//! Decimal numbers. Vector files are full of short ones of unpredictable length and sign, which
//! are read here without a branch on either; the rest go to the general parser.

/// The number that `bytes` starts with, and its length.
#[inline(always)]
pub(super) fn parse_start(bytes: &[u8]) -> Option<(f32, usize)> {
    parse_short(bytes).or_else(|| fast_float2::parse_partial(bytes).ok())
}

/// Reads `-?d.d{0,8}` followed by a space.
#[inline(always)]
fn parse_short(bytes: &[u8]) -> Option<(f32, usize)> {
    const POWERS: [u32; 9] =
        [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    const EACH: u64 = 0x0101_0101_0101_0101;
    let bytes: &[u8; 12] = bytes.first_chunk()?;
    let sign = usize::from(bytes[0] == b'-');
    let units = bytes[sign].wrapping_sub(b'0');
    let digits = u64::from_le_bytes(*bytes[sign + 2..].first_chunk()?) ^ (EACH * u64::from(b'0'));
    let not_digits = (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
    let places = not_digits.trailing_zeros() as usize / 8;
    let len = sign + 2 + places;

    // Pairs of digits, then fours, then all eight.
    let mut fraction = digits.unbounded_shl(64 - 8 * places as u32);
    fraction = (fraction.wrapping_mul(10) + (fraction >> 8)) & 0x00ff_00ff_00ff_00ff;
    fraction = (fraction.wrapping_mul(100) + (fraction >> 16)) & 0x0000_ffff_0000_ffff;
    fraction = fraction.wrapping_mul(10_000).wrapping_add(fraction >> 32) & 0xffff_ffff;
    let whole = u64::from(units) * u64::from(POWERS[places]) + fraction;

    // Both operands are then exact floats, so their quotient is correctly rounded.
    let is_short =
        (units < 10) & (bytes[sign + 1] == b'.') & (bytes[len] == b' ') & (whole < 1 << 24);
    let magnitude = whole as u32 as f32 / POWERS[places] as f32;
    is_short.then_some((f32::from_bits(magnitude.to_bits() | (sign as u32) << 31), len))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(20_000))]

        #[test]
        fn numbers_are_those_of_the_standard_library(number in "-?[0-9]{1,2}\\.0{0,3}[0-9]{0,8}(e-?[0-9])?") {
            let (value, len) = parse_start(format!("{number} 0.123456789").as_bytes()).unwrap();
            prop_assert_eq!((value.to_bits(), len), (number.parse::<f32>().unwrap().to_bits(), number.len()));
        }

        #[test]
        fn any_bytes_are_read_as_the_general_parser_reads_them(start in "-?[0-9]\\.[0-9]{0,4}", rest: [u8; 10]) {
            let bytes = [start.as_bytes(), &rest].concat();
            prop_assert_eq!(parse_start(&bytes), fast_float2::parse_partial(&bytes).ok());
        }
    }
}
