//! The calls of a program that is attached to a port. They mirror [`rsm_plugin::Port`].

use std::time::Duration;

use rsm_plugin::{Binding, Error, ErrorKind, PortAttributes, Result};
use rsm_sma::{Attribute, Device, Refusal};
use rsm_topology::End;
use rsm_wire::{Address, AttributeId, Capabilities, Class, Header, PKey, Rate, Smp};

use crate::firmware::Firmware;
use crate::under_way::Packet;
use crate::{ClientId, Delivery, Simulator, directed};

impl Simulator {
    /// Attaches a program to an end port, under the kernel's rules: it binds what it sends and
    /// takes, its requests get new upper transaction ID bits, and it receives a reply only while
    /// the request waits. Any port of a switch means port 0.
    pub fn attach(&mut self, end: End) -> ClientId {
        self.kernel.attach(self.fabric.owner(end), false)
    }

    /// Attaches a program that stands in for the kernel. Its transaction IDs stay as they are,
    /// nothing expires, and it receives all that no other program on the port takes.
    pub fn attach_bare(&mut self, end: End) -> ClientId {
        self.kernel.attach(self.fabric.owner(end), true)
    }

    /// Frees the client's bindings and IsSM, as when its process dies.
    pub fn detach(&mut self, client: ClientId) {
        if self.set_is_sm(client, false).is_ok() {
            self.kernel.detach(client);
        }
    }

    pub fn bind(&mut self, client: ClientId, binding: &Binding) -> Result<()> {
        self.kernel.bind(client, binding, false)
    }

    pub fn bind_beside(&mut self, client: ClientId, binding: &Binding) -> Result<()> {
        self.kernel.bind(client, binding, true)
    }

    pub fn unbind(&mut self, client: ClientId, class: Class, version: u8) -> Result<()> {
        self.kernel.unbind(client, class, version)
    }

    /// Takes or gives up the port's IsSM, which has one holder. The port reports it by trap 144.
    pub fn set_is_sm(&mut self, client: ClientId, on: bool) -> Result<()> {
        let holder = self.kernel.client(client)?;
        let end = holder.end;
        if holder.is_sm == on {
            return Ok(());
        }
        if on && self.kernel.clients_at(end).any(|(_, other)| other.is_sm) {
            let message = "another subnet manager runs on this port";
            return Err(Error::new(ErrorKind::Busy, message));
        }
        self.kernel.client_mut(client)?.is_sm = on;
        let info = &mut self.fabric.port_mut(end).info;
        let mut capabilities = info.capabilities();
        capabilities.set(Capabilities::IS_SM, on);
        info.set_capabilities(capabilities);
        self.report_capabilities(end);
        self.advance(self.now);
        Ok(())
    }

    /// Sends a whole message. An error is one that the kernel would give; loss is silent.
    pub fn send(
        &mut self,
        client: ClientId,
        to: &Address,
        mad: &[u8],
        reply_within: Duration,
    ) -> Result<()> {
        let from = self.kernel.client(client)?.end;
        let class = Header::read_padded(mad).class();
        if class.is_smp() != (to.qp == 0) {
            return Err(Error::invalid("SMPs go to QP 0, and nothing else does"));
        }
        if class == Class::SUBNET_DIRECTED
            && let Some(objection) = directed::objection(from, to.lid, &Smp::read_padded(mad))
        {
            return Err(Error::invalid(objection));
        }
        let pkey = self.sending_key(from, to.pkey_index);
        let deadline = (!reply_within.is_zero()).then(|| self.now.saturating_add(reply_within));
        let packet = Packet {
            from,
            to: *to,
            pkey,
            bytes: self.kernel.submit(client, to, mad, deadline)?,
        };
        self.launch(packet, Duration::ZERO);
        self.advance(self.now);
        Ok(())
    }

    /// Ends the wait for the reply to `request`, as the client sent it. No expiry follows.
    pub fn abandon(&mut self, client: ClientId, request: &[u8]) {
        self.kernel.abandon(client, request);
    }

    /// An empty entry gives a key that no port admits.
    fn sending_key(&self, end: End, index: Option<u16>) -> PKey {
        let keys = self.fabric.port(end).pkeys();
        let key = match index {
            Some(index) => keys.get(usize::from(index)),
            None => (keys.iter().filter(|key| key.full() == PKey::DEFAULT)).max(),
        };
        key.copied().unwrap_or_default()
    }

    /// The client's next delivery, which stays queued.
    pub fn peek(&self, client: ClientId) -> Option<&Delivery> {
        self.kernel.peek(client)
    }

    /// The client's next delivery.
    pub fn take(&mut self, client: ClientId) -> Option<Delivery> {
        self.kernel.take(client)
    }

    /// A client whose empty queue has had a delivery since this last named it.
    pub fn poll_ready(&mut self) -> Option<ClientId> {
        self.kernel.poll_ready()
    }

    /// An end port as its host sees it now. The adapter is called `sim0`.
    pub fn attributes(&self, end: End) -> PortAttributes {
        let end = self.fabric.owner(end);
        let (node, port) = (&self.fabric.nodes[end.node], self.fabric.port(end));
        let info = &port.info;
        let mut attributes = PortAttributes::default();
        attributes.adapter = "sim0".into();
        attributes.number = end.port;
        attributes.node_guid = node.info.node_guid();
        attributes.port_guid = port.guid;
        attributes.node_type = node.info.node_type();
        attributes.state = info.state();
        attributes.physical_state = info.physical_state();
        attributes.lid = info.lid();
        attributes.lmc = info.lmc();
        attributes.sm_lid = info.master_sm_lid();
        attributes.sm_sl = info.master_sm_sl();
        attributes.capability_mask = info.capabilities().bits();
        attributes.gid_prefix = info.gid_prefix();
        attributes.rate = Rate::of_link(info.width_active(), info.speed(info));
        attributes
    }

    /// An end port's whole P_Key table.
    pub fn pkeys(&self, end: End) -> Vec<PKey> {
        let mut keys = self.fabric.port(self.fabric.owner(end)).pkeys().to_vec();
        let capacity = self.fabric.nodes[end.node].info.partition_cap();
        keys.resize(capacity.into(), PKey(0));
        keys
    }

    /// Reads the hardware of a port that has [no agent](Self::remove_agent).
    pub fn read_device(
        &mut self,
        end: End,
        attribute: AttributeId,
        modifier: u32,
    ) -> Result<Attribute> {
        self.with_device(end, |device| device.read(attribute, modifier))
    }

    /// Writes the hardware of a port that has [no agent](Self::remove_agent).
    pub fn write_device(
        &mut self,
        end: End,
        attribute: AttributeId,
        modifier: u32,
        data: &Attribute,
    ) -> Result<()> {
        self.with_device(end, |device| device.write(attribute, modifier, data))
    }

    fn with_device<T>(
        &mut self,
        end: End,
        call: impl FnOnce(&mut Firmware) -> Result<T, Refusal>,
    ) -> Result<T> {
        let at = self.fabric.owner(end);
        if !self.fabric.port(at).agentless {
            let message = "this simulated port has an agent of its own";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let result = self.change(|fabric| call(&mut Firmware { fabric, at }));
        result.map_err(|refusal| match refusal {
            Refusal::UNSUPPORTED => Error::new(ErrorKind::Unsupported, refusal.reason),
            _ => Error::invalid(refusal.reason),
        })
    }
}
