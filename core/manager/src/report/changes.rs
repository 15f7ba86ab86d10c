//! The diff in words: what a dry run would write.

use std::collections::BTreeMap;

use rsm_subnet::{NodeId, PortId};
use rsm_wire::{NO_ROUTE, PortState, SwitchInfo};

use crate::api::{Change, ChangeKind};
use crate::diff;
use crate::merge::differing_fields;
use crate::model::{Item, Port, Standing};
use crate::rollout::{Rollout, port_steps};
use crate::want::Want;

/// One change for each port and kind.
pub(crate) fn changes(want: &Want, rollout: &Rollout) -> Vec<Change> {
    let (model, mut changes) = (want.model, Vec::new());
    for (id, device) in model.devices() {
        for (number, port) in device.known_ports() {
            let near = id.port(number);
            let mut texts = BTreeMap::<ChangeKind, Vec<String>>::new();
            let mut note = |kind, text: String| texts.entry(kind).or_default().push(text);
            if rollout.must_isolate(model, near) {
                let text = format!(
                    "state {} becomes Init, as the device cabled here is left out",
                    port.state()
                );
                note(ChangeKind::PortState, text);
            }
            let is_admitted = |end: PortId| model.standing(end) >= Standing::Admitted;
            if is_admitted(near) && (number == 0 || port.peer.is_some_and(is_admitted)) {
                of_port(want, near, port, &mut note);
                if number == 0 {
                    of_switch(want, id, &mut note);
                }
            }
            let place = || model.place(want.policy, near);
            changes.extend(texts.into_iter().map(|(kind, texts)| Change {
                place: place(),
                kind,
                text: texts.join(", "),
            }));
        }
    }
    changes.sort_unstable();
    changes
}

fn of_port(want: &Want, id: PortId, port: &Port, note: &mut impl FnMut(ChangeKind, String)) {
    let (held, wanted) = (*port.info.last(), diff::settings(want, id, port));
    for (field, wanted) in wanted
        .into_iter()
        .flat_map(|wanted| differing_fields(wanted, held).map(move |it| (it, wanted)))
    {
        let [from, to] = [held, wanted].map(|info| field.text(info.as_bytes()).unwrap_or_default());
        match field.name {
            "m_key" => note(ChangeKind::PortSettings, "m_key changes".to_owned()),
            name @ ("lid" | "lmc") => note(ChangeKind::Lid, format!("{name} {from} becomes {to}")),
            name => note(
                ChangeKind::PortSettings,
                format!("{name} {from} becomes {to}"),
            ),
        }
    }
    if want.model.end_port_of(id) == id
        && wanted.is_some_and(|wanted| diff::retrains(id, wanted, held))
    {
        note(
            ChangeKind::PortState,
            "the link is trained again".to_owned(),
        );
    } else if want.model.is_link(id) && held.state() != PortState::ACTIVE {
        note(
            ChangeKind::PortState,
            format!("state {} becomes {}", held.state(), PortState::ACTIVE),
        );
    }
    let mut steps = Vec::new();
    port_steps(want, id, port, false, &mut steps);
    steps.retain(diff::Step::is_set);
    steps.dedup_by_key(|step| step.item);
    for step in steps {
        match (step.item, port.keys.last()) {
            (Item::Keys(_), Some(held)) => {
                let table = want
                    .keys(id)
                    .map(|keys| want.key_table(id, held, keys))
                    .unwrap_or_default();
                note(
                    ChangeKind::Partitions,
                    format!("P_Keys {held:?} become {table:?}"),
                );
            }
            (Item::LaneMap(_), _) => note(ChangeKind::Qos, "its SL-to-VL table changes".to_owned()),
            (Item::Arbitration(_), _) => note(
                ChangeKind::Qos,
                "its VL arbitration tables change".to_owned(),
            ),
            _ => {}
        }
    }
}

fn of_switch(want: &Want, id: NodeId, note: &mut impl FnMut(ChangeKind, String)) {
    let Some(switch) = want.model.switch(id) else {
        return;
    };
    if let Some(value) = diff::switch_settings(want, switch).and_then(|step| step.value) {
        let [from, to] = [*switch.info.last(), SwitchInfo::read_padded(&value)].map(|info| {
            format!(
                "top LID {}, packet lifetime {}",
                info.linear_fdb_top(),
                info.life_time()
            )
        });
        note(ChangeKind::SwitchSettings, format!("{from} becomes {to}"));
    }
    let table = want
        .routing
        .and_then(|routing| Some(&routing.tables[routing.fabric.find(want.model[id].guid())?]));
    let held = switch
        .table
        .last()
        .iter()
        .copied()
        .chain(std::iter::repeat(NO_ROUTE));
    let entries = table.into_iter().flat_map(|table| table.iter()).zip(held);
    if let count @ 1.. = entries.filter(|&(&wanted, held)| wanted != held).count() {
        note(
            ChangeKind::Routes,
            format!("the routes to {count} LIDs change"),
        );
    }
}
