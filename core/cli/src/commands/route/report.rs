//! What `rsm route` prints. The JSON's names are released: add to them, and never rename one.

use std::fmt;

use rsm_routing::{Exit, Fabric, Peer, Quality, Routing};
use rsm_wire::Printable;
use serde::Serialize;

use super::jobs::Gain;
use super::ranking::Ranking;
use super::rounded;

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) fabric: String,
    pub(super) switches: usize,
    pub(super) hosts: usize,
    /// Between switches.
    pub(super) cables: usize,
    pub(super) engine: String,
    reason: String,
    fell_back: bool,
    warnings: Vec<String>,
    pub(super) sound: bool,
    unreachable: u64,
    credit_loop: Vec<String>,
    lanes: u8,
    mean_hops: f64,
    max_hops: u32,
    mean_link_load: f64,
    busiest_link: u64,
    busiest_link_name: Option<String>,
    pub(super) random_bandwidth: f64,
    shift_bandwidth: f64,
    worst_shift_load: u32,
    repair: Option<Repair>,
    pub(super) jobs: Vec<Gain>,
    pub(super) rank: Option<Ranking>,
}

/// What `--remove` and `--drain` changed.
#[derive(Serialize)]
pub(super) struct Repair {
    lost_switches: usize,
    lost_hosts: usize,
    lost_cables: usize,
    blocks: usize,
    waves: usize,
    withdrawn_entries: usize,
    hosts_cut_off: Vec<String>,
    random_bandwidth_before: f64,
}

/// Each cable between two switches, by both of its ends.
pub(super) fn cables(fabric: &Fabric) -> impl Iterator<Item = [Exit; 2]> {
    fabric
        .switches
        .iter()
        .enumerate()
        .flat_map(|(switch, owner)| {
            let peers = (0..=u8::MAX).zip(&owner.ports);
            peers.filter_map(move |(near, peer)| match *peer {
                Peer::Switch { index, port, .. } if index > switch => Some([
                    Exit { switch, port: near },
                    Exit {
                        switch: index,
                        port,
                    },
                ]),
                _ => None,
            })
        })
}

impl Repair {
    pub(super) fn new(
        before: &Routing,
        figures: &Quality,
        after: &Routing,
        hosts_cut_off: Vec<String>,
    ) -> Self {
        Self {
            lost_switches: before.tables.len() - after.tables.len(),
            lost_hosts: hosts(before) - hosts(after),
            lost_cables: cables(&before.fabric).count() - cables(&after.fabric).count(),
            blocks: after.waves.iter().map(Vec::len).sum(),
            waves: after.waves.len(),
            withdrawn_entries: after.withdrawn,
            hosts_cut_off,
            random_bandwidth_before: rounded(figures.random_bandwidth),
        }
    }
}

impl Report {
    pub(super) fn new(
        name: &str,
        routing: &Routing,
        figures: &Quality,
        repair: Option<Repair>,
    ) -> Self {
        let (fabric, verdict) = (&routing.fabric, &routing.verdict);
        let load = |exit: &Exit| figures.link_loads[exit.switch][usize::from(exit.port)];
        let links: Vec<Exit> = cables(fabric).flatten().collect();
        let all_load: u64 = links.iter().map(load).sum();
        let busiest = links.iter().rev().max_by_key(|&exit| load(exit));
        Self {
            fabric: Printable(name).to_string(),
            switches: fabric.switches.len(),
            hosts: hosts(routing),
            cables: links.len() / 2,
            engine: Printable(&routing.engine).to_string(),
            reason: routing.reason.clone(),
            fell_back: routing.fell_back,
            warnings: routing.warnings.clone(),
            sound: verdict.is_sound(),
            unreachable: verdict.unreachable,
            credit_loop: verdict
                .credit_loop
                .iter()
                .map(|&exit| exit.describe(fabric))
                .collect(),
            lanes: routing.lanes,
            mean_hops: rounded(figures.mean_hops),
            max_hops: figures.max_hops,
            mean_link_load: rounded(all_load as f64 / links.len().max(1) as f64),
            busiest_link: figures.busiest_link,
            busiest_link_name: busiest.map(|&exit| exit.describe(fabric)),
            random_bandwidth: rounded(figures.random_bandwidth),
            shift_bandwidth: rounded(figures.shift_bandwidth),
            worst_shift_load: figures.worst_shift_load,
            repair,
            jobs: Vec::new(),
            rank: None,
        }
    }

    pub(super) fn size(&self) -> String {
        sizes(self.switches, self.hosts, self.cables)
    }
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// A count of hosts, and as many of their names as are worth reading.
pub(super) fn some_of(hosts: &[String]) -> String {
    const MOST: usize = 40;
    let more = if hosts.len() > MOST { ", ..." } else { "" };
    format!(
        "{}: {}{more}",
        counted(hosts.len(), "host", "hosts"),
        hosts[..hosts.len().min(MOST)].join(", ")
    )
}

fn hosts(routing: &Routing) -> usize {
    routing
        .fabric
        .switches
        .iter()
        .map(|each| each.hosts() as usize)
        .sum()
}

fn sizes(switches: usize, hosts: usize, cables: usize) -> String {
    format!(
        "{}, {}, {} between switches",
        counted(switches, "switch", "switches"),
        counted(hosts, "host", "hosts"),
        counted(cables, "cable", "cables"),
    )
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Fabric     {}: {}", self.fabric, self.size())?;
        if let Some(repair) = &self.repair {
            let lost = sizes(repair.lost_switches, repair.lost_hosts, repair.lost_cables);
            let blocks = counted(repair.blocks, "table block", "table blocks");
            if repair.lost_switches + repair.lost_hosts + repair.lost_cables > 0 {
                writeln!(f, "Removed    {lost}")?;
            }
            if !repair.hosts_cut_off.is_empty() {
                writeln!(f, "Cut off    {}", some_of(&repair.hosts_cut_off))?;
            }
            if repair.withdrawn_entries > 0 {
                writeln!(
                    f,
                    "Withdrawn  {} for a moment, since no safe order of writes was found",
                    counted(repair.withdrawn_entries, "entry", "entries")
                )?;
            }
            writeln!(
                f,
                "Repair     {blocks} in {}",
                counted(repair.waves, "wave", "waves")
            )?;
        }
        writeln!(f, "Engine     {} ({})", self.engine, self.reason)?;
        let reach = match self.unreachable {
            0 => "every host reaches every LID".to_owned(),
            count => format!("{count} routes do not arrive"),
        };
        let loops = match self.credit_loop.len() {
            0 => "no credit loop".to_owned(),
            count => format!("a credit loop of {count} links"),
        };
        let lanes = counted(self.lanes.into(), "lane", "lanes");
        let sound = if self.sound { "yes" } else { "NO" };
        writeln!(f, "Sound      {sound}: {reach}; {loops} on {lanes}")?;
        if self.hosts < 2 {
            return Ok(());
        }
        writeln!(
            f,
            "Hops       {:.2} switches on average, {} at most",
            self.mean_hops, self.max_hops
        )?;
        if let Some(name) = &self.busiest_link_name {
            let (mean, most) = (self.mean_link_load, self.busiest_link);
            writeln!(f, "Link load  {mean:.0} routes on average, {most} at most")?;
            writeln!(f, "Busiest    {name}")?;
        }
        write!(
            f,
            "Bandwidth  {:.3} of a link for each flow of a random permutation",
            self.random_bandwidth
        )?;
        if let Some(repair) = &self.repair {
            write!(f, " ({:.3} before)", repair.random_bandwidth_before)?;
        }
        let flows = counted(self.worst_shift_load as usize, "flow", "flows");
        writeln!(
            f,
            "\nShifts     {:.3} of a link, with at most {flows} on one",
            self.shift_bandwidth
        )?;
        self.jobs.iter().try_for_each(|job| job.fmt(f))?;
        self.rank.iter().try_for_each(|rank| rank.fmt(f))
    }
}
