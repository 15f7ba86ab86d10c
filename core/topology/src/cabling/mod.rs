//! The cables that a fabric is expected to have, and those of them that it lacks.

mod expected;
mod plan;

pub use expected::{Adapter, Cabling, Gap, GapKind, Known};
