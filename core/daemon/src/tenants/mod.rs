//! Tenants: how orders change them, and what a fabric shows of them.

mod edit;
mod exposure;
mod members;
mod reach;

pub(crate) use edit::{Edit, find_key, unknown};
pub(crate) use exposure::Exposure;
