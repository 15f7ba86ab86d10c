//! The options of OpenSM, and of NVIDIA's version of it, that rsm does not implement.

use std::path::Path;

use super::Takes::{Hex, Nothing, Value};
use super::syntax::NULL;
use super::{Flag, NO_LETTER};
use crate::{places, text};

/// A line for each option: its name, its default, and any other value that loses nothing, because
/// it is another version's default or is what rsm does anyway.
pub(super) const OPENSM: &str = include_str!("lacking-opensm.txt");
const NVIDIA: &str = include_str!("lacking-nvidia.txt");

/// What to tell an operator who has, or asks for, virtual ports.
pub const NO_VIRTUAL_PORTS: &str = "rsm manages no virtual ports, so the SR-IOV virtual functions \
    of ConnectX-4 and later adapters stay down";

/// What is lost with an option that rsm lacks, where that is more than tuning.
pub(super) fn loss_without(name: &str) -> Option<&'static str> {
    Some(match name {
        "sharp_enabled" => {
            "rsm does not turn on SHARP, so collectives lose their offload to the switches"
        }
        "m_key_per_port" => "every port gets the same M_Key, which is m_key itself",
        "sa_enhanced_trust_model" => {
            "the SA keeps to its own limits on hosts, and ignores the sa_etm_* options"
        }
        "congestion_control" | "mlnx_congestion_control" => {
            "a device that restarts comes back without congestion control"
        }
        "event_db_dump_file" => {
            "no counters are dumped to it; read them with `rsm ctl counters show NAME`, or from /metrics"
        }
        _ => return None,
    })
}

/// What is lost if `engine` is one of NVIDIA's adaptive ones.
pub(super) fn loss_with_engine(engine: &str) -> Option<String> {
    let name = engine.to_ascii_lowercase();
    (name.starts_with("ar_") || ["dfp", "dfp2", "kdor-hc"].contains(&&*name)).then(|| {
        format!(
            "rsm has no adaptive routing, so {} gives fixed routes, and switches no longer steer round \
             congestion or a failed link by themselves",
            text::quoted(engine)
        )
    })
}

const FILE: super::Takes = Value("FILE");
const ON: super::Takes = Nothing("TRUE");

/// The flags of such options. One that appears twice has two spellings.
pub(super) const FLAGS: &[(&str, Flag)] = &[
    ("cc_key", Flag::new(NO_LETTER, "cc_key", Hex("KEY"))),
    ("cc_key", Flag::new(NO_LETTER, "cckey", Hex("KEY"))),
    (
        "congestion_control",
        Flag::new(NO_LETTER, "congestion_control", ON),
    ),
    (
        "congestion_control",
        Flag::new(NO_LETTER, "congestion-control", ON),
    ),
    ("connect_roots", Flag::new('z', "connect_roots", ON)),
    ("console", Flag::new('q', "console", Value("KIND"))),
    (
        "console_port",
        Flag::new('C', "console-port", Value("PORT")),
    ),
    (
        "do_mesh_analysis",
        Flag::new(NO_LETTER, "do_mesh_analysis", ON),
    ),
    (
        "exit_on_fatal",
        Flag::new('y', "stay_on_fatal", Nothing("FALSE")),
    ),
    (
        "guid_routing_order_no_scatter",
        Flag::new(NO_LETTER, "guid_routing_order_no_scatter", ON),
    ),
    ("hop_weights_file", Flag::new('w', "hop_weights_file", FILE)),
    ("ids_guid_file", Flag::new('m', "ids_guid_file", FILE)),
    (
        "lash_start_vl",
        Flag::new(NO_LETTER, "lash_start_vl", Value("LANE")),
    ),
    (
        "lid_matrix_dump_file",
        Flag::new('M', "lid_matrix_file", FILE),
    ),
    (
        "max_reverse_hops",
        Flag::new('H', "max_reverse_hops", Value("COUNT")),
    ),
    (
        "nue_max_num_vls",
        Flag::new(NO_LETTER, "nue_max_num_vls", Value("COUNT")),
    ),
    (
        "port_prof_ignore_file",
        Flag::new('i', "ignore_guids", FILE),
    ),
    (
        "port_search_ordering_file",
        Flag::new('O', "port_search_ordering_file", FILE),
    ),
    (
        "port_search_ordering_file",
        Flag::new(NO_LETTER, "dimn_ports_file", FILE),
    ),
    ("port_shifting", Flag::new(NO_LETTER, "port-shifting", ON)),
    (
        "prefix_routes_file",
        Flag::new(NO_LETTER, "prefix_routes_file", FILE),
    ),
    ("sa_db_file", Flag::new('S', "sadb_file", FILE)),
    (
        "scatter_ports",
        Flag::new(NO_LETTER, "scatter-ports", Value("SEED")),
    ),
    ("torus_config", Flag::new(NO_LETTER, "torus_config", FILE)),
    ("use_ucast_cache", Flag::new('A', "ucast_cache", ON)),
];

/// An option that rsm knows only by name.
#[derive(Clone, Copy)]
pub(super) struct Lacking {
    pub(super) name: &'static str,
    harmless: &'static str,
}

impl Lacking {
    pub(super) fn listed_in(table: &'static str) -> impl Iterator<Item = Self> {
        let rows = text::lines(table).map(|(_, line)| text::first_word(line));
        rows.map(|(name, harmless)| Self { name, harmless })
    }

    pub(super) fn all() -> &'static [Self] {
        static ALL: std::sync::LazyLock<Vec<Lacking>> = std::sync::LazyLock::new(|| {
            [OPENSM, NVIDIA]
                .into_iter()
                .flat_map(Lacking::listed_in)
                .collect()
        });
        &ALL
    }

    /// Whether to ignore the option loses nothing when it has this value.
    pub(super) fn is_harmless(&self, value: &str) -> bool {
        let same = |known: &str, value: &str| {
            // A default file lies where the build put it, and matters only if it is there.
            if known.starts_with('/') {
                let path = Path::new(value);
                return path.file_name() == Path::new(known).file_name() && !places::is_there(path);
            }
            known.eq_ignore_ascii_case(value)
                || text::number(known).is_some_and(|known| text::number(value) == Some(known))
        };
        // A congestion setting is an SL and a value, and does nothing while the value is 0.
        let value = match text::first_word(value) {
            (_, rest) if self.name.starts_with("cc_ca_") && !rest.is_empty() => rest,
            _ => value,
        };
        value.eq_ignore_ascii_case(NULL)
            || self
                .harmless
                .split_whitespace()
                .any(|known| same(known, value))
    }
}
