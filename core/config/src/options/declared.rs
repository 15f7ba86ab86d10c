//! The options that rsm implements.
//!
//! A row reads `name: Type = default, syntax, traits;` under its help.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rsm_wire::{Gid, Guid, Rate};

use super::Takes::{Hex, Nothing, Value};
use super::syntax::{
    Bits, Direction, Enforcement, Feature, Guids, LaneLimit, Lanes, NULL, Names, Number, Or,
    PortGuid, RateLimit, Switch, Syntax, Text, Weights,
};
use super::{Declaration, NO_LETTER, Sources, Traits, habits};
use crate::finding::Finding;
use crate::key::Key;
use crate::qos::LaneWeight;

const DEFAULT_PARTITIONS: &str = "/etc/opensm/partitions.conf";
const DEFAULT_QOS_POLICY: &str = "/etc/opensm/qos-policy.conf";

const ANY_U32: u64 = u32::MAX as u64;

/// The habit that all options of one syntax share.
const fn habit_of<T, S: Syntax<T>>(_: &S) -> Option<habits::Habit> {
    S::HABIT
}

macro_rules! options {
    ($($section:literal {$(
        $(#[doc = $doc:literal])+
        $name:ident: $type:ty = $default:expr, $syntax:expr $(, $trait:ident($($argument:expr),*))*;
    )*})*) => {
        /// The options, named as in opensm.conf.
        #[derive(Clone, PartialEq)]
        pub struct Config {
            $($($(#[doc = $doc])+ pub $name: $type,)*)*
            /// `-o`: bring the subnet up, then exit.
            pub once: bool,
            /// `-g 0`: ask on the terminal which port to use.
            pub port_menu: bool,
            /// `-J`: the file that gets the process ID.
            pub pidfile: Option<PathBuf>,
            /// The libraries that `plugin` lines name.
            pub plugins: Vec<PathBuf>,
            /// Plugins' options, by `NAME.KEY`. A value may be a secret.
            pub plugin_options: BTreeMap<String, String>,
            /// Warnings and advice from reading the options. A policy takes them over.
            pub findings: Vec<Finding>,
            /// Where the options were set.
            pub sources: Sources,
        }

        impl Default for Config {
            fn default() -> Self {
                Self {
                    $($($name: $default,)*)*
                    once: false,
                    port_menu: false,
                    pidfile: None,
                    plugins: Vec::new(),
                    plugin_options: BTreeMap::new(),
                    findings: Vec::new(),
                    sources: Sources::default(),
                }
            }
        }

        pub(super) static OPTIONS: &[Declaration] = &[$($(Declaration {
            name: stringify!($name),
            section: $section,
            doc: &[$($doc),+],
            traits: Traits { habit: habit_of::<$type, _>(&$syntax), ..Traits::PLAIN }$(.$trait($($argument),*))*,
            set: |config, text| $syntax.parse(text).map(|value| config.$name = value),
            show: |config| $syntax.show(&config.$name),
            copy: |config, from| config.$name.clone_from(&from.$name),
        },)*)*];
    };
}

options! {
    "Port and addresses" {
        /// The GUID of the local port to manage from. 0 takes the first usable port, and `-g 0` asks.
        guid: Option<Guid> = None, PortGuid, flag('g', "guid", Hex("GUID")), restart(), habit(habits::first_port), vital();
        /// The upper half of every port's GID.
        subnet_prefix: u64 = Gid::DEFAULT_PREFIX, Bits, flag(NO_LETTER, "subnet_prefix", Hex("PREFIX")), restart(), vital();
        /// Each adapter port gets 2 to this power LIDs; 0 to 7.
        lmc: u8 = 0, Number(0..=7), flag('l', "lmc", Value("LMC")), restart();
        /// Apply `lmc` to a switch's enhanced port 0 too.
        lmc_esp0: bool = false, Switch, restart();
        /// Assign every LID anew at the start, which interrupts traffic.
        reassign_lids: bool = false, Switch, flag('r', "reassign_lids", Nothing("TRUE"));
        /// On taking over from another master, prefer the LIDs in guid2lid to those that ports hold.
        honor_guid2lid_file: bool = false, Switch, flag('x', "honor_guid2lid", Nothing("TRUE"));
        /// The SL on which ports reach the manager.
        sm_sl: u8 = 0, Number(0..=15), flag(NO_LETTER, "sm_sl", Value("SL"));
        /// A file of `GUID "name"` lines, whose names replace node descriptions in logs and reports.
        node_name_map_name: Option<PathBuf> = None, Or(Text, NULL);
    }
    "Sweeps" {
        /// Seconds between periodic sweeps; 0 turns them off.
        sweep_interval: u32 = 10, Number(0..=ANY_U32), flag('s', "sweep", Value("SECONDS"));
        /// Sweep when a trap reports a change.
        sweep_on_trap: bool = true, Switch;
        /// Read the whole fabric in every periodic sweep.
        force_heavy_sweep: bool = false, Switch;
        /// Milliseconds to wait for each answer.
        transaction_timeout: u32 = 200, Number(1..=ANY_U32), flag('t', "timeout", Value("MILLISECONDS"));
        /// How many times an unanswered request is sent again.
        transaction_retries: u32 = 3, Number(0..=255), flag(NO_LETTER, "retries", Value("COUNT")), habit(habits::retries);
        /// The most SMPs in flight that are not overdue; 0 is no limit. If not set, the window is wide and shrinks on loss.
        max_wire_smps: Option<u32> = None, Or(Number(0..=ANY_U32), NULL), flag('n', "maxsmps", Value("COUNT")),
            slow("4", "rsm keeps many more SMPs in flight, a few to each device, and sweeps finish sooner");
    }
    "Port counters" {
        /// Read every port's counters, and name failing and congested links.
        perfmgr: bool = true, Switch, flag(NO_LETTER, "perfmgr", Nothing("TRUE")),
            slow("FALSE", "rsm reads port counters, and names failing and congested links");
        /// Seconds between readings.
        perfmgr_sweep_time_s: u16 = 30, Number(0..=65_535), flag(NO_LETTER, "perfmgr_sweep_time_s", Value("SECONDS"));
        /// The most requests for counters that are unanswered; above 4,096 counts as that.
        perfmgr_max_outstanding_queries: u32 = 500, Number(0..=ANY_U32);
        /// Follow a device that redirects requests for its counters.
        perfmgr_redir: bool = true, Switch;
        /// Ask each device which counters it has. Without this, only PortCounters is read, less XmitWait.
        perfmgr_query_cpi: bool = true, Switch;
        /// Read the counters of switches only.
        perfmgr_ignore_cas: bool = false, Switch;
        /// Take a node that has left out of the metrics, and forget its totals after an hour.
        perfmgr_rm_nodes: bool = true, Switch;
        /// Log each error counter that rises.
        perfmgr_log_errors: bool = true, Switch;
        /// Log each port whose XmitWait rises by more than `perfmgr_xmit_wait_threshold`.
        perfmgr_xmit_wait_log: bool = false, Switch;
        /// The ticks between two readings that `perfmgr_xmit_wait_log` allows.
        perfmgr_xmit_wait_threshold: u32 = 65_535, Number(0..=ANY_U32);
    }
    "Several managers" {
        /// The manager with the highest priority becomes master; 0 to 15.
        sm_priority: u8 = 0, Number(0..=15), flag('p', "priority", Value("PRIORITY"));
        /// Milliseconds between a standby's polls of the master. If not set, it polls twice a
        /// second.
        sminfo_polling_timeout: Option<u32> = None, Or(Number(1..=ANY_U32), NULL),
            slow("10000", "a dead master is replaced within 5 s instead of about 40 s");
        /// The unanswered polls after which the master counts as dead. If not set, a standby reads
        /// the master's port to tell a dead master from a busy one.
        polling_retry_number: Option<u32> = None, Or(Number(0..=ANY_U32), NULL),
            slow("4", "rsm tells a dead master from a busy one by looking at its port");
        /// Act as master whatever other managers there are.
        ignore_other_sm: bool = false, Switch;
        /// The port GUIDs of the other managers to trust, divided by commas; 0 trusts none. If not
        /// set, `sm_key` alone decides.
        allowed_sm_guids: Option<Vec<Guid>> = None, Or(Guids, NULL), vital();
        /// Start in the state Not Active.
        sm_inactive: bool = false, Switch, flag('I', "inactive", Nothing("TRUE")), restart();
        /// Never ask hosts to register with the SA again.
        no_clients_rereg: bool = false, Switch;
    }
    "Keys" {
        /// The key by which managers trust each other; 0 trusts any.
        sm_key: Key = Key::WELL_KNOWN, Bits, flag('k', "smkey", Hex("KEY")), secret();
        /// The key that makes an SA request trusted, unless it is one that everybody knows.
        sa_key: Key = Key::WELL_KNOWN, Bits, secret();
        /// The key that ports demand of whoever configures them; 0 removes it. If not set, ports keep
        /// the keys that they hold.
        m_key: Option<Key> = None, Or(Bits, NULL), secret();
        /// Without the M_Key, 0 lets anyone read a port and its key, 1 hides the key, and 2 and 3
        /// refuse reads.
        m_key_protection_level: u8 = 0, Number(0..=3), habit(habits::protection), vital();
        /// Seconds for which a port stays protected when no manager answers; 0 is for ever.
        m_key_lease_period: u16 = 0, Number(0..=0xFFFF);
        /// Try the keys in guid2mkey on ports that refuse `m_key`.
        m_key_lookup: bool = true, Switch;
    }
    "Routing" {
        /// The engines to try, in order and divided by commas. If not set, rsm chooses.
        routing_engine: Vec<String> = Vec::new(), Names, flag('R', "routing_engine", Value("ENGINES"));
        /// A file that names the root switches, a GUID a line.
        root_guid_file: Option<PathBuf> = None, Or(Text, NULL), flag('a', "root_guid_file", Value("FILE"));
        /// A file that names the compute nodes' ports, a GUID a line. Other hosts, but for I/O nodes, then carry no weight in the balance.
        cn_guid_file: Option<PathBuf> = None, Or(Text, NULL), flag('u', "cn_guid_file", Value("FILE"));
        /// A file that names the I/O nodes' ports, a GUID a line. They choose their routes last.
        io_guid_file: Option<PathBuf> = None, Or(Text, NULL), flag('G', "io_guid_file", Value("FILE"));
        /// A file that lists ports, a GUID a line, in the order in which they choose their routes.
        guid_routing_order_file: Option<PathBuf> = None, Or(Text, NULL), flag('X', "guid_routing_order_file", Value("FILE"));
        /// The forwarding tables for the `file` engine, in OpenSM's dump format.
        lfts_file: Option<PathBuf> = None, Or(Text, NULL), flag('U', "lfts_file", Value("FILE"));
        /// Move routes in small safe steps, until they are within 3% of those of a cold start.
        rebalance: bool = true, Switch;
    }
    "Links" {
        /// The most lanes on a link, as a code: 1, 2, 3, 4 and 5 mean 1, 2, 4, 8 and 15. If not set,
        /// a new link gets all that it supports, and an Active one keeps its own unless QoS or routing
        /// needs more.
        max_op_vls: Option<u8> = None, LaneLimit, habit(habits::lanes);
        /// LinkSpeedEnabled for switch ports; 0 leaves it, and 15 enables all that they support.
        force_link_speed: u8 = 15, Number(0..=15), habit(habits::speed);
        /// LinkSpeedExtEnabled; 0 leaves it, 30 disables extended speeds, and 31 enables all.
        force_link_speed_ext: u8 = 31, Number(0..=31), habit(habits::extended_speed);
        /// LinkWidthEnabled for switch ports; 0 leaves it, and 255 enables all that they support.
        force_link_width: u8 = 255, Number(0..=255), habit(habits::width);
        /// The longest that a packet takes through the subnet: 4.096 µs times 2 to this power.
        subnet_timeout: u8 = 18, Number(0..=31), habit(habits::lifetime);
        /// The longest that a packet lives in a switch, in the same form; 20 and above is for ever.
        packet_life_time: u8 = 18, Number(0..=31), habit(habits::lifetime);
        /// The longest that a packet waits at the head of a queue, in the same form.
        head_of_queue_lifetime: u8 = 18, Number(0..=31), habit(habits::lifetime);
        /// The same for switch ports that lead to an adapter or router.
        leaf_head_of_queue_lifetime: u8 = 16, Number(0..=31), habit(habits::lifetime);
        /// The packets dropped in a row that stall a lane.
        vl_stall_count: u8 = 7, Number(0..=7), habit(habits::stall_count);
        /// The same for switch ports that lead to an adapter or router.
        leaf_vl_stall_count: u8 = 7, Number(0..=7), habit(habits::stall_count);
        /// The threshold of physical errors for trap 129.
        local_phy_errors_threshold: u8 = 8, Number(0..=15), habit(habits::threshold);
        /// The threshold of buffer overruns for trap 130.
        overrun_errors_threshold: u8 = 8, Number(0..=15), habit(habits::threshold);
    }
    "Partitions" {
        /// The partitions. If not set, the file is looked for in /etc/opensm and /etc/rdma.
        partition_config_file: Option<PathBuf> = Some(DEFAULT_PARTITIONS.into()), Or(Text, NULL),
            flag('P', "Pconfig", Value("FILE")), vital();
        /// Which way switch ports check P_Keys: both, in, out or off.
        part_enforce: Enforcement = Enforcement::Both, Direction, flag('Z', "part_enforce", Value("WAY"));
        /// The same as `part_enforce off`.
        no_partition_enforcement: bool = false, Switch, flag('N', "no_part_enforce", Nothing("TRUE"));
        /// Let a port be both a full and a limited member of one partition.
        allow_both_pkeys: bool = false, Switch, flag('W', "allow_both_pkeys", Nothing("TRUE"));
    }
    "Multicast and the SA" {
        /// Refuse joins, and write no multicast tables.
        disable_multicast: bool = false, Switch, restart();
        /// Tell switches the highest multicast LID in use, where they support that.
        use_mfttop: bool = true, Switch;
        /// Refuse a join whose parameters differ from the group's.
        mcgroup_join_validation: bool = true, Switch;
        /// Refuse a new IPoIB group whose parameters differ from its broadcast group's.
        ipoib_mcgroup_creation_validation: bool = true, Switch;
        /// Let a partition's IPv6 solicited-node groups share one multicast LID.
        consolidate_ipv6_snm_req: bool = false, Switch, flag(NO_LETTER, "consolidate_ipv6_snm_req", Nothing("TRUE")), restart();
        /// Report only the rates that old kernels know, which end at 12x EDR.
        use_original_extended_sa_rates_only: bool = false, Switch;
        /// The code of the highest rate to report, such as 18 for 300 Gb/s; 63 is no limit.
        max_rate_enum: Option<Rate> = None, RateLimit;
        /// NVIDIA's switch for virtual ports, which rsm lacks: 2 asks for them, and 1 says that none
        /// is wanted.
        virt_enabled: Option<bool> = None, Feature;
        /// The byte that marks the alias GUIDs which this manager assigns.
        sm_assigned_guid: u8 = 0, Number(0..=255);
        /// Milliseconds after which a request that still waits in a queue is dropped; 0 is never.
        max_msg_fifo_timeout: u32 = 10_000, Number(0..=ANY_U32), restart();
    }
    "Process and log" {
        /// Run in the background.
        daemon: bool = false, Switch, flag('B', "daemon", Nothing("TRUE")), restart();
        /// The file that gets the log, or `stdout`.
        log_file: Option<PathBuf> = None, Or(Text, NULL), flag('f', "log_file", Value("FILE")), restart();
        /// What to log, as a sum: 1 errors, 2 information, 4 detail, 8 and above debugging.
        log_flags: u8 = 3, Number(0..=255), flag('D', "D", Value("FLAGS"));
        /// The largest size of the log in MB; 0 is no limit.
        log_max_size: u32 = 0, Number(0..=ANY_U32), flag('L', "log_limit", Value("MB")), restart();
        /// Add to the log of earlier runs. The flag empties it instead.
        accum_log_file: bool = true, Switch, flag('e', "erase_log_file", Nothing("FALSE")), restart();
        /// Text to put before each message in the log.
        log_prefix: Option<String> = None, Or(Text, NULL), flag(NO_LETTER, "log_prefix", Value("TEXT")), restart();
        /// The folder for dumps of the fabric and its tables.
        dump_files_dir: Option<PathBuf> = None, Or(Text, NULL), flag(NO_LETTER, "dump_files_dir", Value("FOLDER")), restart();
    }
    "QoS" {
        /// Write SL-to-VL and arbitration tables, and obey the QoS policy.
        qos: bool = false, Switch, flag('Q', "qos", Nothing("TRUE"));
        /// The rules that give each path its SL, MTU and rate.
        qos_policy_file: Option<PathBuf> = Some(DEFAULT_QOS_POLICY.into()), Or(Text, NULL),
            flag('Y', "qos_policy_file", Value("FILE"));
        /// Write all of a switch's SL-to-VL tables in one request, where it supports that.
        use_optimized_slvl: bool = true, Switch;
        /// The 4 KiB units of high-priority data between low-priority turns; 255 is no limit, and -1
        /// means 0, one packet.
        qos_high_limit: Option<u8> = None, Or(Number(0..=255), "-1"), habit(habits::high_limit);
        /// The high-priority arbitration table, as `LANE:WEIGHT,...`. If not set, lane 0 has weight 4.
        qos_vlarb_high: Option<Vec<LaneWeight>> = None, Or(Weights, NULL);
        /// The low-priority table. If not set, lanes 1 to 14 have weight 4.
        qos_vlarb_low: Option<Vec<LaneWeight>> = None, Or(Weights, NULL);
        /// The lane of each SL, divided by commas; 15 drops the SL. If not set, SL n takes lane n, and
        /// SL 15 lane 7.
        qos_sl2vl: Option<[u8; 16]> = None, Or(Lanes, NULL);
        /// `qos_high_limit` for adapters.
        qos_ca_high_limit: Option<u8> = None, Or(Number(0..=255), "-1"), habit(habits::high_limit);
        /// `qos_vlarb_high` for adapters.
        qos_ca_vlarb_high: Option<Vec<LaneWeight>> = None, Or(Weights, NULL);
        /// `qos_vlarb_low` for adapters.
        qos_ca_vlarb_low: Option<Vec<LaneWeight>> = None, Or(Weights, NULL);
        /// `qos_sl2vl` for adapters.
        qos_ca_sl2vl: Option<[u8; 16]> = None, Or(Lanes, NULL);
        /// `qos_high_limit` for a switch's port 0.
        qos_sw0_high_limit: Option<u8> = None, Or(Number(0..=255), "-1"), habit(habits::high_limit);
        /// `qos_vlarb_high` for a switch's port 0.
        qos_sw0_vlarb_high: Option<Vec<LaneWeight>> = None, Or(Weights, NULL);
        /// `qos_vlarb_low` for a switch's port 0.
        qos_sw0_vlarb_low: Option<Vec<LaneWeight>> = None, Or(Weights, NULL);
        /// `qos_sl2vl` for a switch's port 0.
        qos_sw0_sl2vl: Option<[u8; 16]> = None, Or(Lanes, NULL);
        /// `qos_high_limit` for a switch's external ports.
        qos_swe_high_limit: Option<u8> = None, Or(Number(0..=255), "-1"), habit(habits::high_limit);
        /// `qos_vlarb_high` for a switch's external ports.
        qos_swe_vlarb_high: Option<Vec<LaneWeight>> = None, Or(Weights, NULL);
        /// `qos_vlarb_low` for a switch's external ports.
        qos_swe_vlarb_low: Option<Vec<LaneWeight>> = None, Or(Weights, NULL);
        /// `qos_sl2vl` for a switch's external ports.
        qos_swe_sl2vl: Option<[u8; 16]> = None, Or(Lanes, NULL);
        /// `qos_high_limit` for routers.
        qos_rtr_high_limit: Option<u8> = None, Or(Number(0..=255), "-1"), habit(habits::high_limit);
        /// `qos_vlarb_high` for routers.
        qos_rtr_vlarb_high: Option<Vec<LaneWeight>> = None, Or(Weights, NULL);
        /// `qos_vlarb_low` for routers.
        qos_rtr_vlarb_low: Option<Vec<LaneWeight>> = None, Or(Weights, NULL);
        /// `qos_sl2vl` for routers.
        qos_rtr_sl2vl: Option<[u8; 16]> = None, Or(Lanes, NULL);
    }
}
