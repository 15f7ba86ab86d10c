//! The short rules of the `qos-ulps` section: `PROTOCOL[, CRITERION VALUES] : SL`.

use super::rules::{PortGroup, QosLevel, QosPolicy, Ranges, Rule};
use super::sections::Field;
use crate::text::{self, Parsed, quoted};

/// The service ID of TCP port 0 under SDP, and under the RDMA connection manager.
const SDP: u64 = 0x1_0000;
const RDMA_CM: u64 = 0x106_0000;
const RDS_PORT: u64 = 0x48CA;
const ISER_PORT: u64 = 0x0CBC;

impl QosPolicy {
    pub(super) fn add_ulp(&mut self, field: &Field<'_>) -> Parsed<()> {
        let sl =
            Some(text::number_in(field.value, 0..=15).map_err(|why| format!("the SL: {why}"))?);
        let (protocol, criterion) = field.name.split_once(',').unwrap_or((&field.name, ""));
        let (protocol, (criterion, values)) = (protocol.trim(), text::first_word(criterion.trim()));

        let numbers = |most| Ranges::parse(values, most).map(Ranges::new);
        let only = |number| Ranges::new(vec![(number, number)]);
        let services = |base: u64| -> Parsed<Ranges> {
            let ports = Ranges::parse(values, 0xFFFF)?.into_iter();
            Ok(Ranges::new(
                ports
                    .map(|(first, last)| (base + first, base + last))
                    .collect(),
            ))
        };
        let mut ports = || -> Parsed<Vec<usize>> {
            self.groups.push(PortGroup {
                guids: numbers(u64::MAX)?,
                ..PortGroup::default()
            });
            Ok(vec![self.groups.len() - 1])
        };

        let mut rule = Rule {
            level: self.levels.len(),
            ..Rule::default()
        };
        match (protocol, criterion) {
            ("default", "") => {}
            ("sdp", "") => rule.service_ids = Ranges::new(vec![(SDP, SDP + 0xFFFF)]),
            ("sdp", "port-num") => rule.service_ids = services(SDP)?,
            ("rds", "") => rule.service_ids = only(RDMA_CM + RDS_PORT),
            ("iser", "") => rule.service_ids = only(RDMA_CM + ISER_PORT),
            ("rds" | "iser", "port-num") => rule.service_ids = services(RDMA_CM)?,
            ("ipoib", "") => rule.pkeys = only(0x7FFF),
            ("ipoib" | "any", "pkey") => rule.pkeys = numbers(0xFFFF)?,
            ("any", "service-id") => rule.service_ids = numbers(u64::MAX)?,
            ("srp" | "any", "target-port-guid") => rule.destinations = ports()?,
            ("any", "source-port-guid") => rule.sources = ports()?,
            ("any", "source-target-port-guid") => rule.either_end = ports()?,
            _ => {
                return Err(format!(
                    "{} is no rule; expected default, sdp, rds, iser, ipoib, srp or any, with a criterion \
                     such as `sdp, port-num 80` or `any, pkey 0x11`",
                    quoted(&field.name)
                ));
            }
        }
        self.levels.push(QosLevel {
            name: protocol.to_owned(),
            sl,
            ..QosLevel::default()
        });
        match protocol {
            "default" => self.default_level = self.default_level.or(Some(rule.level)),
            _ => self.rules.push(rule),
        }
        Ok(())
    }
}
