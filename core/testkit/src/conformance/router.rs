//! A router may refuse a fabric, but the tables that it does give must be sound.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use rsm_engine::RouterPlugin;
use rsm_plugin::testing::TestSubnet;
use rsm_plugin::{ErrorKind, Fabric, Peer};
use rsm_routing::{fabric_of, verify};
use rsm_topology::Topology;

use super::suite::{Check, Skip, Subject, checks, skip};

pub(super) const CHECKS: &[Check] = checks![
    it_takes_at_least_one_of_these_fabrics,
    it_routes_a_fabric_with_no_switch,
    it_routes_one_switch,
    it_routes_a_fat_tree_of_two_tiers,
    it_routes_a_fat_tree_of_three_tiers,
    it_routes_a_torus,
    it_routes_hosts_with_four_lids,
    it_routes_round_a_drained_cable,
];

type Tables = Vec<Arc<[u8]>>;

fn start(subject: &Subject) -> Result<RouterPlugin> {
    Ok(subject
        .registry
        .router(&subject.info.name, &subject.options)?)
}

fn generate(spec: &str, lmc: u8) -> Result<Fabric> {
    Ok(fabric_of(&Topology::load(spec)?, lmc)?)
}

fn route(router: &RouterPlugin, fabric: &Fabric, in_use: Tables) -> Result<Tables> {
    let (entries, table_len) = match router.route(fabric.clone(), in_use) {
        Err(error)
            if !matches!(
                error.kind(),
                ErrorKind::Panicked | ErrorKind::TimedOut | ErrorKind::Busy
            ) =>
        {
            return skip(format!("it refuses this fabric: {error}"));
        }
        routed => routed?,
    };
    let tables: Tables = entries.chunks(table_len).map(Arc::from).collect();
    let verdict = verify(fabric, &tables, None, None)?;
    if let Some((switch, lid)) = verdict.first_fault {
        bail!(
            "its tables do not lead from {} to LID {lid}",
            fabric.switches[switch]
        );
    }
    let links = verdict.credit_loop.len();
    ensure!(links == 0, "its routes have a credit loop of {links} links");
    Ok(tables)
}

fn route_afresh(subject: &Subject, fabric: &Fabric) -> Result<()> {
    route(&start(subject)?, fabric, Vec::new()).map(drop)
}

fn it_takes_at_least_one_of_these_fabrics(subject: &Subject) -> Result<()> {
    let is_refusal = |error: anyhow::Error| error.is::<Skip>();
    let refuses = |&(_, check): &Check| check(subject).is_err_and(is_refusal);
    ensure!(
        !CHECKS[2..].iter().all(refuses),
        "it refuses all that have a switch"
    );
    Ok(())
}

fn it_routes_a_fabric_with_no_switch(subject: &Subject) -> Result<()> {
    route_afresh(subject, &Fabric::default())
}

fn it_routes_one_switch(subject: &Subject) -> Result<()> {
    let mut subnet = TestSubnet::new();
    let switch = subnet.add_switch("only", 254);
    subnet.add_host("first", (switch, 1));
    subnet.add_host("last", (switch, 254));
    route_afresh(subject, &subnet.fabric())
}

fn it_routes_a_fat_tree_of_two_tiers(subject: &Subject) -> Result<()> {
    route_afresh(subject, &generate("ft2:8", 0)?)
}

fn it_routes_a_fat_tree_of_three_tiers(subject: &Subject) -> Result<()> {
    route_afresh(subject, &generate("ft3:6", 0)?)
}

fn it_routes_a_torus(subject: &Subject) -> Result<()> {
    route_afresh(subject, &generate("torus:5x5", 0)?)
}

fn it_routes_hosts_with_four_lids(subject: &Subject) -> Result<()> {
    route_afresh(subject, &generate("ft2:8", 2)?)
}

fn it_routes_round_a_drained_cable(subject: &Subject) -> Result<()> {
    let (router, mut fabric) = (start(subject)?, generate("ft2:8", 0)?);
    let in_use = route(&router, &fabric, Vec::new())?;
    let cable = fabric.switches[0]
        .peers()
        .find_map(|(near, peer)| match peer {
            Peer::Switch { index, port, .. } => Some([(0, near), (index, port)]),
            _ => None,
        });
    for (switch, port) in cable.into_iter().flatten() {
        fabric.switches[switch].ports[usize::from(port)] = Peer::None;
        fabric.switches[switch].drained_ports.push(port);
    }
    route(&router, &fabric, in_use).map(drop)
}
