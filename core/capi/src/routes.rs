//! rsm's routing and its verifier, on a caller's own graph.

use std::ffi::c_char;
use std::sync::Arc;

use rsm_plugin::abi::*;
use rsm_plugin::bridge::{Growable, fabric_from_raw};
use rsm_routing::{BLOCK, Fabric, Options, Peer, Previous};
use rsm_wire::{Lid, NO_ROUTE};

use crate::ffi::{Lent, required, text};
use crate::status::{Failure, Outcome, entry, fail};

/// What the verifier found. The routes are sound if `unreachable` and `loop_links` are both 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RsmVerdict {
    /// The size of this struct.
    pub size: usize,
    /// Pairs of a host and a LID that it cannot reach, plus switches that cannot reach the manager.
    pub unreachable: u64,
    /// The index of a switch from which the tables fail `fault_lid`, or `RSM_NO_NODE`.
    pub fault_switch: u32,
    /// How many links one credit loop has; 0 if there is none.
    pub loop_links: u32,
    /// The index of a switch on that loop, or `RSM_NO_NODE`.
    pub loop_switch: u32,
    /// The LID that `fault_switch` does not reach.
    pub fault_lid: u16,
    /// The port by which the loop leaves `loop_switch`.
    pub loop_port: u8,
    /// Zero.
    pub reserved: u8,
}

// SAFETY: it is `repr(C)`, begins with its size, and holds only integers.
unsafe impl Growable for RsmVerdict {}

/// A caller's fabric, with its switches in the order that routing needs.
struct Sorted {
    fabric: Fabric,
    /// Each switch's index in the caller's order.
    places: Vec<usize>,
    table_len: usize,
    in_use: *const u8,
}

fn invalid(error: rsm_routing::Error) -> Failure {
    Failure::new(RSM_ERROR_INVALID, error.to_string())
}

impl Sorted {
    /// # Safety
    /// `fabric` keeps the header's rules for pointers.
    unsafe fn read(fabric: *const RsmFabric) -> Outcome<Self> {
        // SAFETY: the caller's promise.
        let raw = unsafe { Lent::at(fabric, "fabric") }?.read();
        let most = usize::from(Lid::FIRST_MULTICAST.0);
        if raw.switch_count > most || raw.table_len > most {
            return fail(
                RSM_ERROR_INVALID,
                format!("`switch_count` and `table_len` are at most {most}"),
            );
        }
        // SAFETY: the caller's promise.
        let given = unsafe { fabric_from_raw(&raw) };
        let mut switches = Vec::from_iter(given.switches.into_iter().enumerate());
        switches.sort_by_key(|(_, switch)| switch.guid);
        let (places, mut switches): (Vec<_>, Vec<_>) = switches.into_iter().unzip();
        let mut indexes = vec![0; places.len()];
        (places.iter().enumerate()).for_each(|(index, &place)| indexes[place] = index);
        for peer in switches.iter_mut().flat_map(|switch| &mut switch.ports) {
            if let Peer::Switch { index, .. } = peer {
                *index = indexes.get(*index).copied().unwrap_or(usize::MAX);
            }
        }
        let top = switches
            .iter()
            .flat_map(|switch| switch.lids())
            .map(|(lid, _)| lid)
            .max();
        if let Some(top) = top.filter(|top| usize::from(top.0) >= raw.table_len) {
            return fail(
                RSM_ERROR_INVALID,
                format!(
                    "`table_len` is {}, and must be above LID {top}",
                    raw.table_len
                ),
            );
        }
        Ok(Self {
            fabric: Fabric::new(switches, given.manager),
            places,
            table_len: raw.table_len,
            in_use: raw.tables_in_use,
        })
    }

    /// # Safety
    /// `entries` points to a table for each switch.
    unsafe fn tables(&self, entries: *const u8) -> Vec<Arc<[u8]>> {
        let table = |&place: &usize| {
            // SAFETY: the caller's promise.
            let table = unsafe {
                std::slice::from_raw_parts(entries.add(place * self.table_len), self.table_len)
            };
            let padded = table.iter().copied().chain(std::iter::repeat(NO_ROUTE));
            padded
                .take(self.table_len.next_multiple_of(BLOCK))
                .collect()
        };
        self.places.iter().map(table).collect()
    }
}

/// Fills in `tables` as a router plugin does, with sound routes on one lane. `engines` is a list of
/// built-in engines as for `-R`, or "" for the default. Here the switches may stand in any order,
/// and `tables_in_use`, `port_flags` and the names may be NULL. Tables in use are kept if they are
/// sound or need little repair, and may be `tables` itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_route(
    fabric: *const RsmFabric,
    engines: *const c_char,
    tables: *mut u8,
) -> RsmStatus {
    entry(|| {
        let tables = required(std::ptr::NonNull::new(tables), "tables")?;
        // SAFETY: the header's rules for pointers.
        let (engines, sorted) = unsafe { (text(engines, "engines")?, Sorted::read(fabric)?) };
        // SAFETY: as above.
        let held = (!sorted.in_use.is_null()).then(|| unsafe { sorted.tables(sorted.in_use) });
        let mut options = Options::default();
        if !engines.is_empty() {
            options.engines = vec![engines.to_owned(), "no_fallback".to_owned()];
        }
        for switch in &sorted.fabric.switches {
            let drained = switch.drained_ports.iter().map(|&port| (switch.guid, port));
            options.intent.drained_cables.extend(drained);
        }
        let previous = held.as_deref().map_or(Previous::None, Previous::Found);
        let routing = rsm_routing::route(sorted.fabric, previous, &options).map_err(invalid)?;
        for (table, place) in routing.tables.iter().zip(sorted.places) {
            // SAFETY: the header's rules for pointers. What was read from there is a copy.
            let room = unsafe {
                std::slice::from_raw_parts_mut(
                    tables.as_ptr().add(place * sorted.table_len),
                    sorted.table_len,
                )
            };
            room.fill(NO_ROUTE);
            room.iter_mut()
                .zip(table.iter())
                .for_each(|(to, from)| *to = *from);
        }
        Ok(())
    })
}

/// Judges `tables`, laid out as for `rsm_route`, with all traffic on one lane. Unsound routes are
/// no failure of the call: read the verdict.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_verify(
    fabric: *const RsmFabric,
    tables: *const u8,
    verdict: *mut RsmVerdict,
) -> RsmStatus {
    entry(|| {
        required((!tables.is_null()).then_some(()), "tables")?;
        // SAFETY: the header's rules for pointers.
        let (verdict, sorted) = unsafe { (Lent::at(verdict, "verdict")?, Sorted::read(fabric)?) };
        // SAFETY: as above.
        let tables = unsafe { sorted.tables(tables) };
        let found = rsm_routing::verify(&sorted.fabric, &tables, None, None).map_err(invalid)?;
        let place = |index: Option<usize>| index.map_or(RSM_NO_NODE, |it| sorted.places[it] as u32);
        let link = found.credit_loop.first();
        verdict.write(RsmVerdict {
            unreachable: found.unreachable,
            fault_switch: place(found.first_fault.map(|(switch, _)| switch)),
            fault_lid: found.first_fault.map_or(0, |(_, lid)| lid.0),
            loop_links: found.credit_loop.len() as u32,
            loop_switch: place(link.map(|link| link.switch)),
            loop_port: link.map_or(0, |link| link.port),
            ..Growable::empty()
        });
        Ok(())
    })
}
