//! The server's end of one connection.

use std::io;
use std::os::unix::net::UnixStream;

use rsm_plugin::{Error, ErrorKind, PortAttributes, Result};
use rsm_topology::End;

use super::codec::Codec;
use super::commands;
use super::protocol::*;
use crate::transport::local_ports;
use crate::{ClientId, Simulator};

/// Deliveries beyond this stay with the simulator, which limits what it holds for one program.
const OUTPUT_AHEAD: usize = 64 << 10;
/// A client that asks for more answers than this without reading is broken.
const MAX_UNREAD_ANSWERS: usize = 1024;

pub(super) struct Session {
    pub(super) stream: UnixStream,
    frames: Frames,
    calls: Calls,
    /// Whether the server waits for room in the socket.
    pub(super) is_stalled: bool,
}

#[derive(Default)]
struct Calls {
    /// Why the greeting is refused.
    refusal: Option<Error>,
    is_greeted: bool,
    port: Option<OpenPort>,
    output: Vec<u8>,
    written: usize,
    unread_answers: usize,
    wants_stop: bool,
}

#[derive(Clone, Copy)]
struct OpenPort {
    client: ClientId,
    end: End,
    adapter: u32,
}

fn attributes(simulator: &Simulator, (adapter, end): (u32, End)) -> PortAttributes {
    let mut attributes = simulator.attributes(end);
    attributes.adapter_index = adapter;
    attributes.adapter = format!("sim{adapter}");
    attributes
}

impl Session {
    /// A session with a `refusal` gives that as the answer to its greeting.
    pub(super) fn new(stream: UnixStream, refusal: Option<Error>) -> Self {
        let calls = Calls {
            refusal,
            ..Calls::default()
        };
        Self {
            stream,
            frames: Frames::default(),
            calls,
            is_stalled: false,
        }
    }

    pub(super) fn client(&self) -> Option<ClientId> {
        self.calls.port.map(|port| port.client)
    }

    pub(super) fn wants_stop(&self) -> bool {
        self.calls.wants_stop
    }

    /// Serves one read's worth of frames, so that no client keeps the others waiting.
    pub(super) fn read(&mut self, simulator: &mut Simulator) -> io::Result<()> {
        self.frames.fill(&self.stream)?;
        while let Some((kind, body)) = self.frames.next()? {
            self.calls
                .serve(simulator, kind, body)
                .ok_or_else(malformed)?;
        }
        Ok(())
    }

    /// Writes what the socket takes, and returns whether anything is left.
    pub(super) fn write(&mut self, simulator: &mut Simulator) -> io::Result<bool> {
        let Calls {
            port,
            output,
            written,
            unread_answers,
            ..
        } = &mut self.calls;
        loop {
            while output.len() < OUTPUT_AHEAD
                && let Some(delivery) = port.and_then(|port| simulator.take(port.client))
            {
                put_frame(
                    output,
                    DELIVERY,
                    &(delivery.expired, delivery.address),
                    &delivery.bytes,
                );
            }
            if output.is_empty() {
                return Ok(false);
            }
            match write_some(&self.stream, &output[*written..]) {
                Ok(count) => *written += count,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(true),
                Err(error) => return Err(error),
            }
            if *written == output.len() {
                output.clear();
                output.shrink_to(2 * OUTPUT_AHEAD);
                (*written, *unread_answers) = (0, 0);
            }
        }
    }
}

impl Calls {
    /// `None` if the frame makes no sense.
    fn answer<A: Codec, T: Codec>(
        &mut self,
        mut body: &[u8],
        call: impl FnOnce(&mut Self, A, &[u8]) -> Result<T>,
    ) -> Option<()> {
        let result = call(self, A::take(&mut body)?, body);
        put_frame(&mut self.output, ANSWER, &result, &[]);
        self.unread_answers += 1;
        (self.unread_answers <= MAX_UNREAD_ANSWERS).then_some(())
    }

    fn serve(&mut self, sim: &mut Simulator, kind: u8, body: &[u8]) -> Option<()> {
        match (kind, self.port) {
            (HELLO, _) => self.answer(body, |calls, version, _| calls.greet(version)),
            _ if !self.is_greeted => None,
            (PORTS, _) => self.answer(body, |_, node: Option<String>, _| {
                let ports = local_ports(sim.fabric().topology(), node.as_deref())?;
                Ok(Vec::from_iter(
                    ports.into_iter().map(|port| attributes(sim, port)),
                ))
            }),
            (OPEN, None) => self.answer(body, |calls, ((node, port), is_bare), _| {
                calls.open(sim, node, &port, is_bare)
            }),
            (COMMAND, _) => self.answer(body, |calls, line: String, _| {
                let said = commands::run(sim, &line).map_err(Error::invalid)?;
                calls.wants_stop |= said.is_none();
                Ok(said.unwrap_or_default())
            }),
            (_, Some(port)) => self.serve_port(sim, port, kind, body),
            (_, None) => None,
        }
    }

    fn serve_port(
        &mut self,
        sim: &mut Simulator,
        port: OpenPort,
        kind: u8,
        mut body: &[u8],
    ) -> Option<()> {
        let OpenPort {
            client,
            end,
            adapter,
        } = port;
        match kind {
            POST => {
                let (to, reply_within) = Codec::take(&mut body)?;
                let mut sent = sim.send(client, &to, body, reply_within);
                // A client resends by its own clock, which may be ahead of the earlier wait's end.
                if sent
                    .as_ref()
                    .is_err_and(|error| error.kind() == ErrorKind::Busy)
                {
                    sim.abandon(client, body);
                    sent = sim.send(client, &to, body, reply_within);
                }
                if let Err(error) = sent {
                    log::debug!("a MAD is dropped: {error}");
                }
                Some(())
            }
            SEND => self.answer(body, |_, (to, within), mad| {
                sim.send(client, &to, mad, within)
            }),
            ATTRIBUTES => self.answer(body, |_, (), _| Ok(attributes(sim, (adapter, end)))),
            PKEYS => self.answer(body, |_, (), _| Ok(sim.pkeys(end))),
            BIND => self.answer(body, |_, binding, _| sim.bind(client, &binding)),
            BIND_BESIDE => self.answer(body, |_, binding, _| sim.bind_beside(client, &binding)),
            UNBIND => self.answer(body, |_, (class, version), _| {
                sim.unbind(client, class, version)
            }),
            SET_IS_SM => self.answer(body, |_, on, _| sim.set_is_sm(client, on)),
            READ_DEVICE => self.answer(body, |_, (id, modifier), _| {
                sim.read_device(end, id, modifier)
            }),
            WRITE_DEVICE => self.answer(body, |_, ((id, modifier), data), _| {
                sim.write_device(end, id, modifier, &data)
            }),
            _ => None,
        }
    }

    fn greet(&mut self, version: u32) -> Result<()> {
        if version != VERSION {
            let message = format!(
                "the simulator speaks protocol {VERSION}, not {version}; use one release of rsm for both"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.is_greeted = self.refusal.is_none();
        self.refusal.clone().map_or(Ok(()), Err)
    }

    fn open(
        &mut self,
        simulator: &mut Simulator,
        node: Option<String>,
        wanted: &PortAttributes,
        is_bare: bool,
    ) -> Result<()> {
        let ports = local_ports(simulator.fabric().topology(), node.as_deref())?;
        let is_wanted = |&port: &(u32, End)| {
            let port = attributes(simulator, port);
            (&port.adapter, port.number) == (&wanted.adapter, wanted.number)
        };
        let Some((adapter, end)) = ports.into_iter().find(is_wanted) else {
            return Err(Error::new(
                ErrorKind::NotFound,
                "the simulated node has no such port",
            ));
        };
        self.port = Some(OpenPort {
            client: match is_bare {
                true => simulator.attach_bare(end),
                false => simulator.attach(end),
            },
            end,
            adapter,
        });
        Ok(())
    }
}
