//! `rsm partition`.

use std::process::ExitCode;

use rsm_daemon::api::{Admission, Membership, PartitionKey, Removal, Request, Response};

use crate::args::wait::Wait;
use crate::client::Target;
use crate::render;

/// Add, remove and list tenants and their members on a running manager
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    order: Order,
    #[command(flatten)]
    target: Target,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Order {
    /// Add members, and make the partition if need be; returns when the ports hold the key
    Add(Add),
    /// Take members out, or with none the whole partition; returns when the ports have lost the key
    Remove {
        /// Its name, or its key such as 0x11
        partition: String,
        /// Names, hostlists or GUIDs
        #[arg(value_parser = not_blank)]
        hosts: Vec<String>,
        #[command(flatten)]
        wait: Wait,
    },
    /// List the partitions, those of the file too
    List,
    /// Show a partition's members, and whether each holds its key
    Show {
        /// Its name, or its key such as 0x11
        partition: String,
    },
    /// Say whether two hosts can talk, and why; exit 1 if they cannot
    Reach {
        /// A server, an adapter or a port
        from: String,
        /// Another
        to: String,
    },
}

#[derive(clap::Args)]
struct Add {
    /// Its name, or its key such as 0x11
    partition: String,
    /// Names, hostlists such as gpu[001-064], or GUIDs; absent hosts too
    #[arg(value_parser = not_blank)]
    hosts: Vec<String>,
    /// The key of a new partition [default: a free one]
    #[arg(long, value_name = "KEY")]
    pkey: Option<PartitionKey>,
    /// These hosts can talk only to full members
    #[arg(long, conflicts_with = "full")]
    limited: bool,
    /// These hosts can talk to every member, as new ones do by default
    #[arg(long)]
    full: bool,
    /// Put the key at index 0, which a host's main interface uses
    #[arg(long, conflicts_with = "no_index0")]
    index0: bool,
    /// Take the key from index 0
    #[arg(long)]
    no_index0: bool,
    /// Give the partition IPoIB's broadcast group
    #[arg(long, conflicts_with = "no_ipoib")]
    ipoib: bool,
    /// Take that group away
    #[arg(long)]
    no_ipoib: bool,
    /// The MTU of its multicast groups [default: 2048]
    #[arg(long, value_name = "BYTES")]
    mtu: Option<u32>,
    /// The rate of its multicast groups [default: 10]
    #[arg(long, value_name = "GBPS", value_parser = mbps)]
    rate: Option<u32>,
    /// The service level of its paths and groups; it needs QoS [default: 0]
    #[arg(long)]
    sl: Option<u8>,
    #[command(flatten)]
    wait: Wait,
}

fn mbps(gbps: &str) -> Result<u32, &'static str> {
    let gbps = gbps
        .parse::<f64>()
        .ok()
        .filter(|gbps| (0.0..1e6).contains(gbps));
    let gbps = gbps.ok_or("give a number of Gb/s, such as 100")?;
    Ok((gbps * 1e3).round() as u32)
}

fn not_blank(name: &str) -> Result<String, &'static str> {
    match name.trim() {
        "" => Err("it names no host"),
        _ => Ok(name.into()),
    }
}

impl Args {
    /// Whether exit status 1 is an answer.
    pub(crate) fn is_a_question(&self) -> bool {
        matches!(self.order, Order::Reach { .. })
    }
}

impl From<Add> for Request {
    fn from(add: Add) -> Self {
        let switch = |on: bool, off: bool| (on || off).then_some(on);
        Self::AddPartition {
            admission: Admission {
                partition: add.partition,
                pkey: add.pkey,
                hosts: add.hosts,
                membership: switch(add.full, add.limited).map(Membership::new),
                index0: switch(add.index0, add.no_index0),
                ipoib: switch(add.ipoib, add.no_ipoib),
                mtu: add.mtu,
                mbps: add.rate,
                sl: add.sl,
                ..Admission::default()
            },
            wait_seconds: add.wait.seconds(),
        }
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let request = match args.order {
        Order::Add(add) => add.into(),
        Order::Remove {
            partition,
            hosts,
            wait,
        } => Request::RemovePartition {
            removal: Removal {
                partition,
                hosts,
                ..Removal::default()
            },
            wait_seconds: wait.seconds(),
        },
        Order::List => Request::Partitions,
        Order::Show { partition } => Request::Partition { name: partition },
        Order::Reach { from, to } => Request::Reach { from, to },
    };
    let response = args.target.ask(&request)?;
    render::print(&response, args.json)?;
    Ok(match response {
        Response::Reach(reach) if !reach.can_talk => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    })
}
