//! Whether two hosts can talk, and why.

use std::collections::BTreeMap;

use rsm_subnet::PortId;
use rsm_wire::{Guid, PKey, Printable};

use crate::api::{Error, Membership, PartitionKey, Place, Reach, Result};
use crate::fabric::Live;
use crate::roster::Seen;

/// Those of one side that are named in a line.
const SHOWN: usize = 8;

/// A host's partitions, each with its best membership and a port that has it.
type Keys = BTreeMap<PKey, (bool, PortId)>;

impl Live {
    pub(crate) fn reach(&self, seen: &[Seen], from: &str, to: &str) -> Result<Reach> {
        let names = [from, to].map(|name| Printable(name.trim()).to_string());
        let sides = [self.keys_of(seen, from)?, self.keys_of(seen, to)?];
        let (mut through, mut lines) = (Vec::new(), Vec::new());
        for (&key, &(is_full, near)) in &sides[0] {
            let Some(&(is_far_full, far)) = sides[1].get(&key) else {
                continue;
            };
            let [one, other] = [is_full, is_far_full].map(|it| Membership::new(it).name());
            let members = match is_full == is_far_full {
                true => format!("both are {one} members"),
                false => format!(
                    "{} is a {one} member, and {} a {other} one",
                    names[0], names[1]
                ),
            };
            let obstacle = match is_full || is_far_full {
                _ if near == far => None,
                true => self
                    .obstacle(key, near, far)
                    .or_else(|| self.obstacle(key, far, near)),
                false => Some("those can talk only to full ones".into()),
            };
            through.extend(obstacle.is_none().then_some(PartitionKey(key)));
            let obstacle = obstacle
                .map(|why| format!(", but {why}"))
                .unwrap_or_default();
            lines.push(format!("{}: {members}{obstacle}", self.title(key)));
        }
        for (side, name) in names.iter().enumerate().filter(|_| through.is_empty()) {
            if let Some(place) = self.hidden_at(seen, [from, to][side])? {
                let cause = format!(
                    "cannot tell: {name} was last seen at {place}, where this manager cannot see it"
                );
                return Err(Error::Partition { cause });
            }
            let own = sides[side]
                .keys()
                .filter(|key| !sides[1 - side].contains_key(key));
            let shown =
                Vec::from_iter(own.clone().take(SHOWN).map(|&key| self.title(key))).join(", ");
            match own.count() {
                0 if sides[side].is_empty() => {
                    lines.push(format!("{name} has no Active port in the fabric"))
                }
                _ if shown.is_empty() || sides[1 - side].is_empty() => {}
                ..=SHOWN => lines.push(format!("only {name} is in {shown}")),
                count => lines.push(format!(
                    "only {name} is in {shown} and {} more",
                    count - SHOWN
                )),
            }
        }
        let verb = if through.is_empty() { "cannot" } else { "can" };
        lines.insert(0, format!("{} and {} {verb} talk", names[0], names[1]));
        Ok(Reach {
            can_talk: !through.is_empty(),
            through,
            text: lines.join("\n  "),
        })
    }

    /// The last place of a host's port that is not in the snapshot, and may be in use all the same.
    fn hidden_at<'a>(&self, seen: &'a [Seen], name: &str) -> Result<Option<&'a Place>> {
        let (subnet, ports) = (&self.subnet, self.ports_named(seen, &[name.into()])?);
        let is_hidden = |(adapter, place): &&Seen| {
            let guid = Guid(adapter.port_guid);
            let near = subnet
                .node_by_guid(place.node_guid)
                .and_then(|id| subnet.port(id.port(place.port)));
            ports.contains(&guid)
                && subnet.port_by_guid(guid).is_none()
                && near.is_none_or(|near| near.is_active() && near.peer.is_none())
        };
        Ok(seen.iter().find(is_hidden).map(|(_, place)| place))
    }

    fn keys_of(&self, seen: &[Seen], name: &str) -> Result<Keys> {
        let mut keys = Keys::new();
        for guid in self.ports_named(seen, &[name.into()])? {
            let id = self.subnet.port_by_guid(guid);
            let port = id.and_then(|id| Some((id, self.subnet.port(id)?)));
            for (id, port) in port.into_iter().filter(|(_, port)| port.is_active()) {
                for key in port.keys() {
                    let best = keys.entry(key.base()).or_insert((key.is_full(), id));
                    if key.is_full() && !best.0 {
                        *best = (true, id);
                    }
                }
            }
        }
        Ok(keys)
    }

    /// What stops a packet with this key on its way.
    fn obstacle(&self, key: PKey, from: PortId, to: PortId) -> Option<String> {
        let subnet = &self.subnet;
        if subnet
            .lid_of(to)
            .and_then(|lid| subnet.route(from, lid))
            .is_none()
        {
            return Some(format!(
                "no route leads from {} to {}",
                self.place(from),
                self.place(to)
            ));
        }
        let near = subnet.port(from)?.peer?;
        let port = subnet.port(near)?;
        let checks = port.info.enforce_inbound() || port.info.enforce_outbound();
        (checks && port.keys().all(|listed| listed.base() != key))
            .then(|| format!("{} does not let the key through", self.place(near)))
    }
}
