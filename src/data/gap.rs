//! How a missing cell is held.

/// The code of a missing cell.
pub(crate) const MISSING: u16 = u16::MAX;

/// The value of a missing cell.
pub(crate) const GAP: f64 = f64::NAN;

#[inline]
pub(crate) fn is_gap(value: f64) -> bool {
    value.is_nan()
}

/// The value that stands for a state, or for [`MISSING`].
pub(crate) fn state_value(code: u16) -> f64 {
    if code == MISSING { GAP } else { code.into() }
}
