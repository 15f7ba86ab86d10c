//! The model as routing sees it.

use rsm_routing::{Exit, Fabric, Peer, Routing, Switch};
use rsm_subnet::{NodeId, PortId};
use rsm_wire::{Guid, Lid, PortState};

use crate::model::{Item, Model, PortKey, Standing};
use crate::want::Want;
use crate::want::lids::lmc_of;

/// Whether routing cannot count on changing a switch's tables. Until traffic depends on the answer,
/// one that `is_patient` lets a late switch use up its retries.
pub(super) fn is_stuck(model: &Model, id: NodeId, is_patient: bool) -> bool {
    let health = model.health(id.port(0));
    health.is_some_and(|it| it.has_missed() || it.is_suspect && !is_patient || it.bars_forwarding())
}

pub(super) fn is_open(model: &Model, near: PortId) -> bool {
    model.is_active(near) && model.peer(near).is_some_and(|far| model.is_active(far))
}

/// Whether a cable between switches carries traffic, or soon will.
pub(super) fn is_usable(model: &Model, near: PortId, is_patient: bool) -> bool {
    let can_open = |end: PortId| {
        !is_stuck(model, end.node, is_patient) && !model.bars(end, Item::Port(end.number))
    };
    is_open(model, near)
        || model.is_trunk(near) && can_open(near) && model.peer(near).is_some_and(can_open)
}

/// What a routing takes for granted.
#[derive(Default)]
pub(super) struct Premises {
    /// Its cables that are not Active yet.
    pub(super) opening: Vec<PortKey>,
    /// The switches that are frozen or left out.
    pub(super) stuck: Vec<Guid>,
}

pub(super) struct Description {
    pub(super) fabric: Fabric,
    /// In the same order.
    pub(super) switches: Vec<NodeId>,
    pub(super) premises: Premises,
    /// The cables that are known to carry no packets either way.
    pub(super) closed: Vec<Exit>,
}

pub(super) fn describe(want: &Want, is_patient: bool) -> Description {
    let (model, config) = (want.model, &want.policy.config);
    let mut switches = reachable(model, want.routing, is_patient);
    switches.sort_by_key(|&id| model[id].guid());
    let mut indexes = vec![None; switches.iter().max().map_or(0, |last| last.index() + 1)];
    for (index, id) in switches.iter().enumerate() {
        indexes[id.index()] = Some(index);
    }
    let stations = model
        .health
        .keys()
        .filter(|it| it.number == 0 && model.is_switch(it.node));
    let stuck = stations.filter(|it| is_stuck(model, it.node, is_patient));
    let mut premises = Premises {
        opening: Vec::new(),
        stuck: stuck.map(|it| model[it.node].guid()).collect(),
    };
    let switch = |&id: &NodeId| {
        let (name, lmc) = (
            model.place(want.policy, id.port(0)).name,
            lmc_of(model, config, id.port(0)),
        );
        let mut switch = Switch::new(
            model[id].guid(),
            name,
            model.lid(id.port(0)),
            lmc,
            vec![Peer::None],
        );
        switch.is_frozen = is_stuck(model, id, is_patient);
        for near in (1..=model[id].info.port_count()).map(|number| id.port(number)) {
            let far = model
                .peer(near)
                .filter(|far| model.is_switch(far.node) && is_usable(model, near, is_patient));
            let trunk = far.and_then(|far| Some((far, (*indexes.get(far.node.index())?)?)));
            switch.ports.push(match (trunk, model.resident(near)) {
                (Some((far, index)), _) => {
                    premises
                        .opening
                        .extend((near < far && !is_open(model, near)).then(|| model.key(near)));
                    // The two ends may have been read at different times.
                    Peer::Switch {
                        index,
                        port: far.number,
                        rate: model.rate(near.min(far)),
                    }
                }
                (None, Some(host)) => {
                    switch
                        .weightless_ports
                        .extend(host.is_aggregation_node.then_some(near.number));
                    Peer::Host {
                        guid: host.guid,
                        lid: host.lid,
                        lmc: config.lmc,
                        rate: host.rate,
                    }
                }
                (None, None) => Peer::None,
            });
        }
        switch
    };
    let described: Vec<_> = switches.iter().map(switch).collect();
    let manager = if described.is_empty() {
        Default::default()
    } else {
        model.own_lid()
    };
    // An Armed port may have a Set on its way.
    let is_shut = |end: PortId| match model.state(end) {
        PortState::ARMED => model
            .port(end)
            .is_some_and(|it| it.info.confirmed().is_some()),
        state => state != PortState::ACTIVE,
    };
    let closed = premises.opening.iter().filter_map(|&key| {
        let near = model.find_key(key)?;
        let (switch, port) = (indexes[near.node.index()]?, near.number);
        (is_shut(near) && model.peer(near).is_some_and(is_shut)).then_some(Exit { switch, port })
    });
    Description {
        closed: closed.collect(),
        fabric: Fabric::new(described, manager),
        switches,
        premises,
    }
}

pub(super) fn lids_of(fabric: &Fabric) -> impl Iterator<Item = Lid> {
    let ranges = fabric.switches.iter().flat_map(|switch| {
        let hosts = switch.peers().filter_map(|(_, peer)| match peer {
            Peer::Host { lid, lmc, .. } => Some((lid, lmc)),
            _ => None,
        });
        hosts.chain([(switch.lid, switch.lmc)])
    });
    ranges.flat_map(|(first, lmc)| (first.0..).take(1 << lmc).map(Lid))
}

/// The switches that usable cables join to the manager. One that is stuck counts only if it forwards
/// by a table that is known.
fn reachable(model: &Model, routing: Option<&Routing>, is_patient: bool) -> Vec<NodeId> {
    let counts = |&id: &NodeId| {
        let is_known = |switch: &crate::model::Switch| match routing {
            Some(routing) => routing.fabric.find(model[id].guid()).is_some(),
            None => switch.blocks_read > 0,
        };
        model.switch(id).is_some_and(|switch| {
            model.standing(id.port(0)) >= Standing::Admitted
                && (!is_stuck(model, id, is_patient)
                    || is_known(switch) && model.is_in_use(id.port(0)))
        })
    };
    let ends = model
        .local
        .into_iter()
        .flat_map(|local| [Some(local), model.peer(local)]);
    let mut found = Vec::from_iter(ends.flatten().map(|end| end.node).filter(counts).take(1));
    let mut is_seen = Vec::new();
    let mut see = |id: NodeId| {
        is_seen.resize(is_seen.len().max(id.index() + 1), false);
        !std::mem::replace(&mut is_seen[id.index()], true)
    };
    found.retain(|&id| see(id));
    let mut next = 0;
    while let Some(&id) = found.get(next) {
        let trunks = model
            .cables(id)
            .filter(|&(near, far)| model.is_switch(far.node) && is_usable(model, near, is_patient));
        found.extend(
            trunks
                .map(|(_, far)| far.node)
                .filter(|&far| see(far) && counts(&far)),
        );
        next += 1;
    }
    found
}
