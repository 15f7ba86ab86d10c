use std::fs::File;
use std::io::Write;

use rsm_plugin::wire::NodeType;
use rsm_plugin::{Error, Event, EventKind, Listener, Options, Plugin, Result, Subnet, log};

pub(crate) static PLUGIN: Plugin =
    Plugin::listener::<Journal>(c"journal", c"Writes events to a file").with_version(c"1.0");

/// With no file, it writes to the host's log.
struct Journal(Option<File>);

impl Listener for Journal {
    fn new(options: &Options) -> Result<Self> {
        let open = |path| {
            let file = File::options().create(true).append(true).open(path);
            file.map_err(|error| Error::from(error).context(path))
        };
        Ok(Self(options.get("file").map(open).transpose()?))
    }

    fn on_event(&mut self, event: &Event, subnet: Option<Subnet>) -> Result<()> {
        let line = match (event.kind, subnet) {
            (EventKind::SubnetUp, Some(subnet)) => {
                let switches = subnet
                    .nodes()
                    .filter(|node| node.node_type == NodeType::SWITCH);
                format!("up, with {} switches", switches.count())
            }
            _ => event.text.clone(),
        };
        match &mut self.0 {
            Some(file) => writeln!(file, "{line}")?,
            None => log::info!("{line}"),
        }
        Ok(())
    }
}
