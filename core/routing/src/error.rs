//! Why there are no routes.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the fabric cannot be routed: {0}")]
    Fabric(String),
    #[error("no routing engine succeeded: {0}")]
    NoEngine(String),
}

impl Error {
    pub(crate) fn tables(fabric: &rsm_plugin::Fabric) -> Self {
        Self::Fabric(format!(
            "its {} switches need one table each",
            fabric.switches.len()
        ))
    }
}
