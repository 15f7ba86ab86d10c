//! A fabric as text for other programs.

mod dot;
mod dump;
mod json;
mod slurm;

use std::fmt;
use std::str::FromStr;

use crate::error::quoted;
use crate::{Link, Topology};

pub use json::FabricJson;

/// A way to write a fabric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// What `ibnetdiscover` prints.
    #[default]
    Dump,
    /// An ibsim net file: the nodes keep their names, and hold no LIDs.
    Net,
    Json,
    /// A Graphviz graph.
    Dot,
    /// Slurm's `topology.conf`.
    Slurm,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "dump" | "ibnetdiscover" => Ok(Self::Dump),
            "net" | "ibsim" => Ok(Self::Net),
            "json" => Ok(Self::Json),
            "dot" => Ok(Self::Dot),
            "slurm" => Ok(Self::Slurm),
            _ => Err(format!(
                "{} is not dump, net, json, dot or slurm",
                quoted(name)
            )),
        }
    }
}

impl Topology {
    /// The fabric as a whole file. No description can break out of its place in it.
    pub fn display(&self, format: Format) -> impl fmt::Display + '_ {
        fmt::from_fn(move |out| match format {
            Format::Dump => dump::write_dump(self, out),
            Format::Net => dump::write_net(self, out),
            Format::Json => json::write(self, out),
            Format::Dot => dot::write(self, out),
            Format::Slurm => slurm::write(self, out),
        })
    }
}

impl Link {
    /// The width and speed, such as `4xEDR`.
    pub(crate) fn rate_name(&self) -> String {
        format!("{}{}", self.width, self.speed)
    }
}
