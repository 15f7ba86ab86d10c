//! What `rsm partition list` and `show` print.

use std::io::{Result, Write};

use rsm_daemon::api::{MemberState, Partition};

/// A list cuts the members' column here.
const WIDEST: usize = 60;

fn origin(partition: &Partition) -> &'static str {
    match (partition.is_in_file, partition.is_ordered) {
        (true, true) => "both",
        (true, false) => "file",
        (false, _) => "order",
    }
}

fn members(partition: &Partition) -> String {
    let classes = partition.classes.iter();
    let classes = classes.map(|it| format!("{}={}", it.class, it.membership.name()));
    let servers = Some(partition.servers.hostlist.clone()).filter(|list| !list.is_empty());
    match Vec::from_iter(classes.chain(servers)) {
        none if none.is_empty() => "none".into(),
        some => some.join(", "),
    }
}

pub(super) fn write_list(out: &mut impl Write, all: &[Partition]) -> Result<()> {
    let width = all
        .iter()
        .map(|it| it.name.chars().count())
        .fold(4, usize::max);
    writeln!(
        out,
        "KEY     {:width$}  FROM   IPOIB  PORTS  MEMBERS",
        "NAME"
    )?;
    all.iter().try_for_each(|partition| {
        let members = members(partition);
        let more = if members.len() > WIDEST { "..." } else { "" };
        writeln!(
            out,
            "{}  {:width$}  {:5}  {:5}  {:5}  {members:.WIDEST$}{more}",
            partition.pkey,
            partition.name,
            origin(partition),
            if partition.ipoib { "yes" } else { "no" },
            partition.members.len(),
        )
    })
}

pub(super) fn write(out: &mut impl Write, partition: &Partition) -> Result<()> {
    let (name, key, origin) = (&partition.name, partition.pkey, origin(partition));
    writeln!(out, "Partition:  \"{name}\" ({key}), from: {origin}")?;
    writeln!(
        out,
        "Settings:   {}, MTU {}, {} Gb/s, SL {}",
        if partition.ipoib { "IPoIB" } else { "no IPoIB" },
        partition.mtu,
        f64::from(partition.mbps) / 1e3,
        partition.sl
    )?;
    writeln!(out, "Members:    {}", members(partition))?;
    partition.members.iter().try_for_each(|member| {
        let remarks = [
            member.index0.then_some(", index 0"),
            (!member.is_ordered).then_some(", by the file"),
            (member.state == Some(MemberState::Absent)).then_some(", absent"),
            (member.state == Some(MemberState::LacksKey)).then_some(", DOES NOT HOLD THE KEY"),
        ];
        let name = member.name.as_ref().map(|name| format!(" \"{name}\""));
        writeln!(
            out,
            "  {}{}: {}{}",
            member.port_guid,
            name.unwrap_or_default(),
            member.membership.name(),
            String::from_iter(remarks.into_iter().flatten())
        )
    })
}
