//! The `socket` transport, and the console of a served fabric.

use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::RwLock;
use rsm_plugin::{Binding, Error, Options, Port, PortAttributes, Received, Result, Transport};
use rsm_topology::End;
use rsm_wire::{Address, AttributeId, Class, MAD_SIZE, PKey, RmppHeader, Smp};

use super::connection::Connection;
use super::protocol::*;
use crate::directed;

/// The ports of the node that the option `node` names, on the fabric served at `path`.
pub struct SocketTransport {
    path: PathBuf,
    node: Option<String>,
    is_bare: bool,
}

impl Transport for SocketTransport {
    type Port = SocketPort;

    fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            // A daemon changes its working directory.
            path: std::path::absolute(options.require("path")?)?,
            node: options.get("node").map(str::to_owned),
            is_bare: options.flag("bare")?,
        })
    }

    fn ports(&self) -> Result<Vec<PortAttributes>> {
        Connection::open(&self.path)?.call(PORTS, &self.node, &[])
    }

    fn open(&self, port: &PortAttributes) -> Result<SocketPort> {
        let connection = Connection::open(&self.path)?;
        let wanted = (self.node.clone(), port.clone());
        connection.call::<()>(OPEN, &(wanted, self.is_bare), &[])?;
        Ok(SocketPort {
            connection,
            number: port.number,
            is_bare: self.is_bare,
            bound: RwLock::default(),
        })
    }
}

/// A port of a served fabric.
pub struct SocketPort {
    connection: Connection,
    number: u8,
    is_bare: bool,
    bound: RwLock<Vec<(Class, u8)>>,
}

impl SocketPort {
    fn bind_by(&self, call: u8, binding: &Binding) -> Result<()> {
        self.connection.call::<()>(call, binding, &[])?;
        let (mut bound, new) = (self.bound.write(), (binding.class, binding.version));
        if !bound.contains(&new) {
            bound.push(new);
        }
        Ok(())
    }

    /// Whether the server will take the message. Only the others wait for its verdict.
    fn is_routine(&self, to: &Address, mad: &[u8]) -> bool {
        let smp = Smp::read_padded(mad);
        let (class, from) = (
            smp.class(),
            End {
                node: 0,
                port: self.number,
            },
        );
        (RmppHeader::SIZE..=MAD_SIZE).contains(&mad.len())
            && class.is_smp() == (to.qp == 0)
            && (self.is_bare || self.bound.read().iter().any(|(bound, _)| *bound == class))
            && (class != Class::SUBNET_DIRECTED
                || directed::objection(from, to.lid, &smp).is_none())
    }
}

impl Drop for SocketPort {
    fn drop(&mut self) {
        self.connection.close();
    }
}

impl Port for SocketPort {
    fn attributes(&self) -> Result<PortAttributes> {
        self.connection.call(ATTRIBUTES, &(), &[])
    }

    fn pkeys(&self) -> Result<Vec<PKey>> {
        self.connection.call(PKEYS, &(), &[])
    }

    fn bind(&self, binding: &Binding) -> Result<()> {
        self.bind_by(BIND, binding)
    }

    fn bind_beside(&self, binding: &Binding) -> Result<()> {
        self.bind_by(BIND_BESIDE, binding)
    }

    fn wake(&self) -> Result<()> {
        self.connection.wake()
    }

    fn unbind(&self, class: Class, version: u8) -> Result<()> {
        self.bound
            .write()
            .retain(|bound| *bound != (class, version));
        self.connection.call(UNBIND, &(class, version), &[])
    }

    fn set_is_sm(&self, on: bool) -> Result<()> {
        self.connection.call(SET_IS_SM, &on, &[])
    }

    fn send(&self, to: &Address, mad: &[u8], reply_within: Duration) -> Result<()> {
        if mad.len() > MAX_MESSAGE {
            Err(Error::invalid(format!(
                "a message has at most {} MiB",
                MAX_MESSAGE >> 20
            )))
        } else if self.is_routine(to, mad) {
            self.connection.post(POST, &(*to, reply_within), mad)
        } else {
            self.connection.call(SEND, &(*to, reply_within), mad)
        }
    }

    fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        self.connection.receive(buffer, wait)
    }

    fn read_device(&self, attribute: AttributeId, modifier: u32) -> Result<[u8; 64]> {
        self.connection
            .call(READ_DEVICE, &(attribute, modifier), &[])
    }

    fn write_device(&self, attribute: AttributeId, modifier: u32, data: &[u8; 64]) -> Result<()> {
        self.connection
            .call(WRITE_DEVICE, &((attribute, modifier), *data), &[])
    }
}

/// Gives [commands](super::COMMANDS) to a served fabric.
pub struct Console(Connection);

impl Console {
    pub fn open(path: &Path) -> Result<Self> {
        Connection::open(path).map(Self)
    }

    /// Returns once the command has taken effect, with the lines that it has to say.
    pub fn run(&self, line: &str) -> Result<String> {
        self.0.call(COMMAND, &line.to_owned(), &[])
    }
}
