//! A port's agents, and the transport's bindings that serve them all.

use std::sync::Arc;

use rsm_plugin::{Binding, Port};
use rsm_wire::{Header, MAD_SIZE, RmppHeader, oui_of};

use crate::boundary::{Errno, INVALID, Result};
use crate::descriptor::Descriptor;

const MAX_PER_DESCRIPTOR: u32 = 32;

pub(crate) struct Agent {
    pub(crate) descriptor: Arc<Descriptor>,
    /// What the program calls it, unique within the descriptor.
    pub(crate) id: u32,
    /// The upper half of its transaction IDs, unique within the port.
    pub(crate) number: u32,
    pub(crate) binding: Binding,
}

impl Agent {
    /// The message as it goes out, unless the kernel would refuse it.
    pub(crate) fn outgoing(&self, mad: &[u8]) -> Result<Vec<u8>> {
        let header = RmppHeader::read(mad).map_err(|_| INVALID)?;
        let class = header.class();
        let is_rmpp = self.binding.rmpp && header.active();
        let wrong_queue_pair = class.is_smp() != self.binding.class.is_smp();
        if wrong_queue_pair
            || self.binding.rmpp && !class.has_rmpp()
            || !is_rmpp && mad.len() > MAD_SIZE
        {
            return Err(INVALID);
        }
        let mut message = mad.to_vec();
        if !is_rmpp {
            message.resize(MAD_SIZE, 0);
        }
        Ok(message)
    }

    /// The message as this agent sees it. Without RMPP that is the first packet alone.
    pub(crate) fn incoming(&self, mad: &[u8]) -> Vec<u8> {
        let mut message = mad.to_vec();
        if !self.binding.rmpp {
            message.resize(MAD_SIZE, 0);
        }
        message
    }
}

#[derive(Default)]
pub(crate) struct Agents {
    agents: Vec<Arc<Agent>>,
    bound: Vec<Binding>,
    last_number: u32,
}

impl Agents {
    pub(crate) fn register(
        &mut self,
        port: &dyn Port,
        descriptor: &Arc<Descriptor>,
        binding: Binding,
    ) -> Result<u32> {
        binding.check()?;
        let clashes = |other: &Binding| {
            other.shares_class(&binding)
                && other.oui == binding.oui
                && other.methods & binding.methods != 0
        };
        if self.agents.iter().any(|agent| clashes(&agent.binding)) {
            return Err(INVALID);
        }
        let free = (0..MAX_PER_DESCRIPTOR).find(|&id| self.get(descriptor, id).is_none());
        let id = free.ok_or(Errno(libc::ENOMEM))?;
        self.last_number = self.last_number.wrapping_add(1);
        self.agents.push(Arc::new(Agent {
            descriptor: Arc::clone(descriptor),
            id,
            number: self.last_number,
            binding,
        }));
        let bound = self.rebind(port, &binding);
        if bound.is_err() {
            self.agents.pop();
        }
        bound.map(|()| id)
    }

    /// Removes the descriptor's agent `id`, or all its agents, and returns them.
    pub(crate) fn unregister(
        &mut self,
        port: &dyn Port,
        descriptor: &Arc<Descriptor>,
        id: Option<u32>,
    ) -> Vec<Arc<Agent>> {
        let is_meant = |agent: &mut Arc<Agent>| {
            Arc::ptr_eq(&agent.descriptor, descriptor) && id.is_none_or(|id| id == agent.id)
        };
        let gone: Vec<_> = self.agents.extract_if(.., is_meant).collect();
        for agent in &gone {
            // Giving up methods fails only when the port is gone, and they went with it.
            let _ = self.rebind(port, &agent.binding);
        }
        gone
    }

    /// Binds what all agents of this class and version ask for together: one binding for each OUI
    /// that takes requests, or else one for the clients.
    fn rebind(&mut self, port: &dyn Port, like: &Binding) -> Result {
        let bindings = self.agents.iter().map(|agent| agent.binding);
        let bindings = Vec::from_iter(bindings.filter(|binding| binding.shares_class(like)));
        let mut wanted = Vec::<Binding>::new();
        for one in bindings.iter().filter(|binding| binding.methods != 0) {
            match wanted.iter_mut().find(|all| all.oui == one.oui) {
                Some(all) => all.methods |= one.methods,
                None => wanted.push(*one),
            }
        }
        if wanted.is_empty() {
            wanted.extend(bindings.first());
        }
        let rmpp = bindings.iter().any(|binding| binding.rmpp);
        wanted.iter_mut().for_each(|binding| binding.rmpp = rmpp);
        if !wanted.is_empty()
            && self
                .bound
                .iter()
                .filter(|old| old.shares_class(like))
                .eq(&wanted)
        {
            return Ok(());
        }
        match wanted.first() {
            Some(first) => port.bind(first)?,
            None => port.unbind(like.class, like.version)?,
        }
        self.bound.retain(|binding| !binding.shares_class(like));
        self.bound.extend(wanted.first());
        for binding in wanted.iter().skip(1) {
            port.bind_beside(binding)?;
            self.bound.push(*binding);
        }
        Ok(())
    }

    /// The kernel lets an agent send any class of its queue pair; a transport wants each bound.
    pub(crate) fn allow_sending(&mut self, port: &dyn Port, mad: &[u8]) -> Result {
        let header = Header::read_padded(mad);
        if self
            .bound
            .iter()
            .all(|binding| binding.class != header.class())
        {
            let binding = Binding::client_for(mad);
            port.bind(&binding)?;
            self.bound.push(binding);
        }
        Ok(())
    }

    pub(crate) fn get(&self, descriptor: &Arc<Descriptor>, id: u32) -> Option<&Arc<Agent>> {
        self.agents
            .iter()
            .find(|agent| agent.id == id && Arc::ptr_eq(&agent.descriptor, descriptor))
    }

    pub(crate) fn taker_of(&self, request: &[u8]) -> Option<&Arc<Agent>> {
        let header = Header::read_padded(request);
        self.agents.iter().find(|agent| {
            let binding = &agent.binding;
            (binding.class, binding.version) == (header.class(), header.class_version())
                && binding.takes(header.method())
                && binding.oui == oui_of(request)
        })
    }

    pub(crate) fn descriptors(&self) -> impl Iterator<Item = &Descriptor> {
        self.agents.iter().map(|agent| &*agent.descriptor)
    }
}
