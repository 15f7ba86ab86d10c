//! The ports under test, and asking through them.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rsm_engine::{
    ErrorKind, Port, PortAttributes, PortChoice, Purpose, TransportPlugin, choose_port,
    receive_whole,
};
use rsm_plugin::{Binding, Received};
use rsm_wire::{Address, AttributeId, Class, DirectedPath, Header, Method, Smp, Status};

use crate::conformance::suite::{Subject, skip};

pub(super) const DIRECTED: Binding = Binding::new(Class::SUBNET_DIRECTED, Smp::VERSION);
pub(super) const MOMENT: Duration = Duration::from_millis(30);
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// One local port.
pub(super) struct Host {
    pub(super) transport: TransportPlugin,
    pub(super) listed: PortAttributes,
}

impl Host {
    /// The first usable port.
    pub(super) fn first(subject: &Subject) -> Result<Self> {
        let start = || {
            subject
                .registry
                .transport(&subject.info.name, &subject.options)
        };
        let transport = subject.transport.get_or_init(start).clone()?;
        let listed = choose_port(&transport.ports()?, &PortChoice::First, Purpose::Other)?.clone();
        Ok(Self { transport, listed })
    }

    pub(super) fn open(&self, bindings: &[Binding]) -> Result<Arc<dyn Port>> {
        let port = self.transport.open(&self.listed)?;
        bindings.iter().try_for_each(|binding| port.bind(binding))?;
        Ok(port)
    }

    /// The route to the far end of its cable.
    pub(super) fn way_out(&self) -> Result<[u8; 1]> {
        match self.listed.number {
            0 => skip("the port is a switch's own, and has no cable"),
            number => Ok([number]),
        }
    }
}

/// The result of a call that a transport need not have.
pub(super) fn optional<T>(result: rsm_engine::Result<T>) -> Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::Unsupported => skip(error),
        result => Ok(result?),
    }
}

pub(super) fn refusal<T>(result: rsm_engine::Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

pub(super) fn wait_until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(
            start.elapsed() < PATIENCE,
            "waited {PATIENCE:?} in vain for {what}"
        );
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

pub(super) fn next(port: &dyn Port) -> Result<(Address, Vec<u8>)> {
    let mut buffer = Vec::new();
    match receive_whole(port, &mut buffer, PATIENCE)? {
        Received::Mad { from, len } => Ok((from, buffer[..len].to_vec())),
        other => bail!("a message was due, but `receive` gave {other:?}"),
    }
}

pub(super) fn post(port: &dyn Port, to: &Address, mad: impl AsRef<[u8]>) -> Result<()> {
    let is_reply = Header::read_padded(mad.as_ref()).method().is_response();
    Ok(port.send(
        to,
        mad.as_ref(),
        if is_reply { Duration::ZERO } else { PATIENCE },
    )?)
}

pub(super) fn get(attribute: AttributeId, path: &[u8]) -> Smp {
    let path = DirectedPath::through(path).unwrap_or(DirectedPath::LOCAL);
    Smp::directed(Method::GET, attribute, 0, &path).with_transaction_id(0x5EED)
}

pub(super) fn ask(port: &dyn Port, request: Smp) -> Result<[u8; 64]> {
    post(port, &Address::DIRECTED, request)?;
    let (from, reply) = next(port)?;
    let reply = Smp::read(&reply)?;
    let method = reply.method();
    ensure!(
        method == Method::GET_RESPONSE,
        "a {method} came in place of the reply"
    );
    ensure!(
        reply.status() == Status::SUCCESS,
        "the reply has the status {}",
        reply.status()
    );
    ensure!(from.qp == 0, "an SMP came from queue pair {}", from.qp);
    ensure!(
        id_of(reply.as_bytes()) == id_of(request.as_bytes()),
        "the lower half of a transaction ID has changed"
    );
    Ok(reply.data())
}

/// The half of a transaction ID that a transport leaves alone.
pub(super) fn id_of(mad: &[u8]) -> u32 {
    Header::read_padded(mad).transaction_id() as u32
}
