//! What the whole-product tests share: the built artefacts, child processes that are always
//! ended, waits on conditions, a C compiler, and a lab on ibsim.
//!
//! Everything here panics on failure, with what a reader of the test's output needs.

mod artefacts;
mod c;
mod exec;
mod http;
mod lab;
mod links;
mod mlx;
mod process;
mod scrape;
mod served;
mod wait;

pub use artefacts::{build_dir, checkout, library, plugin, rsm, rsm_path};
pub use c::compile_c;
pub use http::{Answer, Web};
pub use lab::{Counts, Lab, Manager, Verdict, field, lab_tool};
pub use links::dead_links;
pub use mlx::mlx_libraries;
pub use process::{Finished, Process, Run};
pub use scrape::{sample, scrape, scrape_with};
pub use served::{Controlled, Served};
pub use wait::{PATIENCE, monotonic_time, wait_for, wait_until};
