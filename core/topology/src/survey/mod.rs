//! What is wrong with a fabric, judged by its own regularities and with no baseline.

mod finding;
mod layout;
mod rails;
mod rates;
mod single_points;
mod tiers;
mod uplinks;
mod view;

pub use finding::{Flaw, FlawKind, Servers};
pub use layout::{Layout, Shape, Spot};
pub use view::Survey;

impl Survey<'_> {
    /// Every flaw, the gravest first.
    pub fn flaws(&self) -> Vec<Flaw> {
        let (mut flaws, is_explained) = single_points::find(self);
        flaws.extend(rails::find(self));
        flaws.extend(rates::find(self));
        flaws.sort_by_key(|flaw| (flaw.kind, std::cmp::Reverse(flaw.servers.count)));
        flaws.extend(uplinks::find(self, &is_explained));
        flaws.extend(self.unnamed());
        flaws
    }

    fn unnamed(&self) -> Option<Flaw> {
        let is_unnamed = |end: &&crate::End| self.fabric.nodes[end.node].server().is_none();
        let places = Vec::from_iter(self.host_ports.iter().filter(is_unnamed).copied());
        (!places.is_empty()).then(|| Flaw {
            kind: FlawKind::Unnamed,
            needs_action: false,
            text: format!(
                "no server's name is on {}, so no report can say where they are",
                finding::counted(places.len(), "adapter port")
            ),
            cure: "run rdma-ndd on their servers, once each has its host name".into(),
            servers: self.servers_of(places.iter().map(|end| end.node)),
            places,
        })
    }
}
