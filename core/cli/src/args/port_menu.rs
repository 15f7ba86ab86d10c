//! The table of local ports, and the menu that `-g 0` makes of it.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail, ensure};
use rsm_plugin::{LinkLayer, PortAttributes};
use rsm_wire::{Capabilities, Guid, PortState, Printable, Rate};

/// Asks on the terminal until the answer is a port's number in the table, or its GUID.
pub(crate) fn ask(ports: &[PortAttributes]) -> Result<Guid> {
    let table = table(ports);
    ensure!(
        io::stdin().is_terminal(),
        "-g 0 asks for a port, and the input is no terminal; give -g one of these GUIDs:\n{}",
        table.trim_end()
    );
    let (mut prompt, mut answers) = (io::stderr(), io::stdin().lines());
    writeln!(prompt, "{table}")?;
    loop {
        write!(prompt, "Which port? (1 to {}, or q to quit) ", ports.len())?;
        let answer = answers.next().transpose()?;
        let Some(answer) = answer
            .as_deref()
            .map(str::trim)
            .filter(|answer| !answer.eq_ignore_ascii_case("q"))
        else {
            bail!("no port was chosen");
        };
        let is_meant = |(number, port): &(usize, &PortAttributes)| {
            answer.parse() == Ok(*number)
                || answer.eq_ignore_ascii_case(&port.port_guid.to_string())
        };
        match (1..)
            .zip(ports)
            .find(is_meant)
            .map(|(_, port)| (port, obstacle(port)))
        {
            Some((port, None)) => return Ok(port.port_guid),
            Some((_, Some(obstacle))) => writeln!(prompt, "That port cannot be used: {obstacle}.")?,
            None => writeln!(prompt, "`{}` is not in the list.", Printable(answer))?,
        }
    }
}

/// Why no subnet manager can run on the port.
pub(crate) fn obstacle(port: &PortAttributes) -> Option<&'static str> {
    match port.link_layer {
        LinkLayer::InfiniBand => {
            has(port, Capabilities::SM_DISABLED).then_some("it allows no subnet manager")
        }
        LinkLayer::Ethernet => Some("it carries Ethernet"),
        _ => Some("it does not carry InfiniBand"),
    }
}

pub(crate) fn has(port: &PortAttributes, capability: Capabilities) -> bool {
    port.capability_mask & capability.bits() != 0
}

/// A port with no link reports a rate all the same, and some transports know none.
pub(crate) fn rate(port: &PortAttributes) -> Option<Rate> {
    (port.state > PortState::DOWN && port.rate.mbps() != 0).then_some(port.rate)
}

/// A heading, and a numbered line for each port.
pub(crate) fn table(ports: &[PortAttributes]) -> String {
    let heading = [
        "#", "PORT", "GUID", "STATE", "LINK", "RATE", "LID", "SM LID", "NOTE",
    ]
    .map(String::from);
    let rows: Vec<_> = [heading]
        .into_iter()
        .chain((1..).zip(ports).map(row))
        .collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: [usize; 9] = std::array::from_fn(width);
    let line = |row: &[String; 9]| {
        let cells: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

fn row((number, port): (usize, &PortAttributes)) -> [String; 9] {
    let known = |is_known: bool, text: String| if is_known { text } else { "-".into() };
    let lids = match port.lmc & 7 {
        0 => port.lid.to_string(),
        lmc => format!("{}-{}", port.lid, u32::from(port.lid.0) + (1 << lmc) - 1),
    };
    let manager = has(port, Capabilities::IS_SM).then_some("a subnet manager runs here");
    [
        number.to_string(),
        format!("{}:{}", Printable(&port.adapter), port.number),
        port.port_guid.to_string(),
        port.state.to_string(),
        port.physical_state.to_string(),
        rate(port).map_or("-".into(), |rate| rate.to_string()),
        known(port.lid.is_unicast(), lids),
        known(port.sm_lid.is_unicast(), port.sm_lid.to_string()),
        obstacle(port).or(manager).unwrap_or_default().into(),
    ]
}
