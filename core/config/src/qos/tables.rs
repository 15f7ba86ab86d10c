//! The tables that the `qos_*` options ask for.

use std::collections::BTreeSet;

use crate::Config;
use crate::finding::Report;

/// The lane that means "drop".
const DROP: u8 = 15;

/// The kinds of port that have QoS options of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortKind {
    /// `qos_ca_*`.
    Adapter,
    /// `qos_sw0_*`.
    SwitchPort0,
    /// `qos_swe_*`.
    SwitchExternal,
    /// `qos_rtr_*`.
    Router,
}

/// An entry of a VL arbitration table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaneWeight {
    /// The lane, from 0 to 14.
    pub lane: u8,
    /// The 64-byte units that it may send in its turn.
    pub weight: u8,
}

/// What one kind of port should hold, before it is fitted to the lanes that a port has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QosTables {
    /// PortInfo's VLHighLimit.
    pub high_limit: u8,
    /// The high-priority table: at most 64 entries, and the rest are zero.
    pub vlarb_high: Vec<LaneWeight>,
    /// The low-priority table.
    pub vlarb_low: Vec<LaneWeight>,
    /// The lane of each SL; 15 drops it.
    pub sl2vl: [u8; 16],
}

impl QosTables {
    /// Names each `sl2vl` option that drops every SL, or one of those in `used`.
    pub(crate) fn warn_of_drops(config: &Config, used: &BTreeSet<u8>, report: &mut Report<'_>) {
        for (name, lanes) in [
            ("qos_sl2vl", config.qos_sl2vl),
            ("qos_ca_sl2vl", config.qos_ca_sl2vl),
            ("qos_sw0_sl2vl", config.qos_sw0_sl2vl),
            ("qos_swe_sl2vl", config.qos_swe_sl2vl),
            ("qos_rtr_sl2vl", config.qos_rtr_sl2vl),
        ] {
            let Some(lanes) = lanes else { continue };
            let lost = match used
                .iter()
                .find(|&&sl| lanes.get(usize::from(sl)) == Some(&DROP))
            {
                _ if lanes == [DROP; 16] => "every SL, so QoS drops all traffic".to_owned(),
                Some(sl) => format!("SL {sl}, which is in use, so QoS drops all traffic on it"),
                None => continue,
            };
            report.warn(
                None,
                format!("{name} gives lane 15 to {lost}; give a lane from 0 to 14"),
            );
        }
    }

    pub(crate) fn new(config: &Config, kind: PortKind) -> Self {
        let c = config;
        let (high_limit, high, low, sl2vl) = match kind {
            PortKind::Adapter => (
                c.qos_ca_high_limit,
                &c.qos_ca_vlarb_high,
                &c.qos_ca_vlarb_low,
                c.qos_ca_sl2vl,
            ),
            PortKind::SwitchPort0 => (
                c.qos_sw0_high_limit,
                &c.qos_sw0_vlarb_high,
                &c.qos_sw0_vlarb_low,
                c.qos_sw0_sl2vl,
            ),
            PortKind::SwitchExternal => (
                c.qos_swe_high_limit,
                &c.qos_swe_vlarb_high,
                &c.qos_swe_vlarb_low,
                c.qos_swe_sl2vl,
            ),
            PortKind::Router => (
                c.qos_rtr_high_limit,
                &c.qos_rtr_vlarb_high,
                &c.qos_rtr_vlarb_low,
                c.qos_rtr_sl2vl,
            ),
        };
        let table = |own: &Option<Vec<_>>, general: &Option<Vec<_>>, is_high: bool| {
            let entry = |lane| LaneWeight {
                lane,
                weight: if (lane == 0) == is_high { 4 } else { 0 },
            };
            own.as_ref()
                .or(general.as_ref())
                .cloned()
                .unwrap_or_else(|| (0..15).map(entry).collect())
        };
        Self {
            high_limit: high_limit.or(c.qos_high_limit).unwrap_or(0),
            vlarb_high: table(high, &c.qos_vlarb_high, true),
            vlarb_low: table(low, &c.qos_vlarb_low, false),
            sl2vl: sl2vl
                .or(c.qos_sl2vl)
                .unwrap_or([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 7]),
        }
    }
}
