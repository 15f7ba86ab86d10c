//! The PortInfo that each port should hold.

use std::hash::{DefaultHasher, Hash, Hasher};

use rsm_subnet::PortId;
use rsm_wire::{Capabilities, Mtu, PhysicalState, PortInfo, PortState, VirtualLanes};

use super::Want;
use super::lids::lmc_of;

/// The value of LinkSpeedExtEnabled that turns extended speeds off.
const NO_EXTENDED_SPEEDS: u8 = 30;

impl Want<'_> {
    /// The most that both ends and the options allow.
    pub(crate) fn possible_lanes(&self, port: PortId) -> VirtualLanes {
        let cap = |port| self.model.info(port).vl_cap();
        let far = self.model.peer(port).map_or(VirtualLanes::FIFTEEN, cap);
        let most = self
            .policy
            .config
            .max_op_vls
            .map_or(VirtualLanes::FIFTEEN, VirtualLanes);
        cap(port).min(far).min(most).max(VirtualLanes::ONE)
    }

    /// A link in use keeps the lanes that it has, unless something asks for others.
    pub(super) fn lanes(&self, port: PortId) -> VirtualLanes {
        let (config, possible) = (&self.policy.config, self.possible_lanes(port));
        let [near, far] =
            [Some(port), self.model.peer(port)].map(|end| self.model.info(end.unwrap_or(port)));
        let held = near.operational_vls();
        let may_stay = config.max_op_vls.is_none()
            && !config.qos
            && near.state() == PortState::ACTIVE
            && held == far.operational_vls()
            && (VirtualLanes::ONE..=possible).contains(&held)
            && held.count() >= self.routing_lanes();
        if may_stay { held } else { possible }
    }

    fn mtu(&self, port: PortId) -> Mtu {
        let cap = |port| self.model.info(port).mtu_cap();
        let far = self.model.peer(port).map_or(Mtu::B4096, cap);
        cap(port).min(far).clamp(Mtu::B256, Mtu::B4096)
    }

    /// `held` with every setting right. It asks for no change of state.
    pub(crate) fn port_info(&self, port: PortId, held: PortInfo) -> PortInfo {
        let (config, mut info) = (&self.policy.config, held.unchanging());
        if self.model.end_port_of(port) == port {
            self.address(port, &mut info);
        } else {
            self.set_switch_port(port, held, &mut info);
        }
        if self.model.is_link(port) {
            info.set_neighbor_mtu(self.mtu(port));
            info.set_operational_vls(self.lanes(port));
            if config.qos {
                info.set_vl_high_limit(self.policy.qos_tables(self.kind_of(port)).high_limit);
            }
        }
        if port.number != 0 {
            info.set_local_phy_errors(config.local_phy_errors_threshold);
            info.set_overrun_errors(config.overrun_errors_threshold);
            if held.link_down_default_state() != PhysicalState::POLLING {
                info.set_link_down_default_state(PhysicalState::POLLING);
            }
        }
        info
    }

    fn address(&self, port: PortId, info: &mut PortInfo) {
        let (model, config) = (self.model, &self.policy.config);
        // With no m_key in the options, a port keeps its key, or gets that of the manager's port.
        let own = model.local.map(|local| model.info(local));
        let mut keyed = [Some(*info), own].into_iter().flatten();
        let (key, level, lease) = match keyed.find(|it| config.m_key.is_none() && it.m_key() != 0) {
            Some(held) => (
                held.m_key(),
                held.m_key_protection(),
                held.m_key_lease_period(),
            ),
            None => (
                config.m_key.unwrap_or_default().expose(),
                config.m_key_protection_level,
                config.m_key_lease_period,
            ),
        };
        info.set_m_key(key);
        info.set_m_key_protection(level);
        info.set_m_key_lease_period(lease);
        info.set_gid_prefix(config.subnet_prefix);
        info.set_lid(model.lid(port));
        info.set_lmc(lmc_of(model, config, port));
        info.set_master_sm_lid(model.own_lid());
        info.set_master_sm_sl(self.level_to_manager(port).unwrap_or(config.sm_sl));
        info.set_subnet_timeout(config.subnet_timeout);
    }

    /// Where routes use several lanes, only this SL keeps a port's requests free of credit loops.
    fn level_to_manager(&self, port: PortId) -> Option<u8> {
        let (model, routing) = (self.model, self.routing?);
        let levels = routing.service_levels.as_ref()?;
        let switch = routing
            .fabric
            .find(model[model.station_of(port)?.node].guid());
        let switch = switch.or_else(|| routing.fabric.find(model[model.peer(port)?.node].guid()));
        levels[switch?].get(usize::from(model.own_lid().0)).copied()
    }

    fn set_switch_port(&self, port: PortId, held: PortInfo, info: &mut PortInfo) {
        let (config, is_edge) = (&self.policy.config, !self.model.is_trunk(port));
        let (life, stalls) = if is_edge {
            (
                config.leaf_head_of_queue_lifetime,
                config.leaf_vl_stall_count,
            )
        } else {
            (config.head_of_queue_lifetime, config.vl_stall_count)
        };
        info.set_hoq_life(life);
        info.set_vl_stall_count(stalls);
        if let Some(switch) = self.model.switch(port.node).map(|it| it.info.last()) {
            let enforces = is_edge
                && !config.no_partition_enforcement
                && switch.partition_enforcement_cap() > 0
                && !self.guards_nothing(port);
            let ways = config.part_enforce;
            info.set_enforce_inbound(
                enforces && ways.inbound() && switch.inbound_enforcement_cap(),
            );
            info.set_enforce_outbound(
                enforces && ways.outbound() && switch.outbound_enforcement_cap(),
            );
        }
        // 0 leaves a mask as it is, and the code `all` has the port itself enable what it supports.
        let mask = |forced: u8, all: u8, supported: u8, enabled: u8| match forced & supported {
            same if same == enabled => 0,
            _ if forced == all => all,
            other => other,
        };
        info.set_width_enabled(mask(
            config.force_link_width,
            0xFF,
            held.width_supported(),
            held.width_enabled(),
        ));
        info.set_speed_enabled(mask(
            config.force_link_speed,
            0x0F,
            held.speed_supported(),
            held.speed_enabled(),
        ));
        if (self.model.info(port.node.port(0)).capabilities())
            .contains(Capabilities::EXTENDED_SPEEDS)
        {
            info.set_speed_ext_enabled(
                match (config.force_link_speed_ext, held.speed_ext_enabled()) {
                    (NO_EXTENDED_SPEEDS, 0 | NO_EXTENDED_SPEEDS) => 0,
                    (NO_EXTENDED_SPEEDS, _) => NO_EXTENDED_SPEEDS,
                    (forced, enabled) => mask(forced, 0x1F, held.speed_ext_supported(), enabled),
                },
            );
        }
    }

    /// Without this, a new master's groups stay empty while hosts believe that they have joined.
    pub(crate) fn must_register(&self, port: PortId) -> bool {
        self.model.port(port).is_some_and(|it| {
            let held = it.info.last();
            self.model.end_port_of(port) == port
                && held
                    .capabilities()
                    .contains(Capabilities::CLIENT_REREGISTER)
                && !self.policy.config.no_clients_rereg
                && (!it.is_told
                    || ![Some(self.model.own_lid()), it.spared_from]
                        .contains(&Some(held.master_sm_lid())))
        })
    }

    /// A hash of how `held` differs from `wanted`; 0 if it does not.
    pub(crate) fn difference(wanted: PortInfo, held: PortInfo) -> u32 {
        let held = held.unchanging();
        if wanted == held {
            return 0;
        }
        let mut hasher = DefaultHasher::new();
        let bytes = wanted.as_bytes().iter().zip(held.as_bytes()).enumerate();
        (bytes.filter(|(_, (wanted, held))| wanted != held))
            .for_each(|byte| byte.hash(&mut hasher));
        hasher.finish() as u32 | 1
    }
}
