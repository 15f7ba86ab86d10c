//! Calling one receiver, and checking what it gives back.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rsm_plugin::bridge::{check_reply, contain};
use rsm_subnet::PassiveLock;
use rsm_wire::{Class, Header, Mad, Method, RmppHeader, SaHeader, Smp, Status};

use super::Context;
use crate::counters::worth_logging;
use crate::threads::Watch;
use crate::{
    Count, DropReason, Error, ErrorKind, Handler, Options, Outcome, ReceiverPlugin, Request,
    Wrapper,
};

pub(super) enum Code {
    Handler(Arc<dyn Handler>),
    Plugin(ReceiverPlugin),
}

pub(super) struct Receiver {
    name: String,
    code: Code,
    failures: AtomicU64,
}

impl Receiver {
    pub(super) fn new(name: &str, code: Code) -> Self {
        Self {
            name: name.to_owned(),
            code,
            failures: AtomicU64::new(0),
        }
    }

    pub(super) fn plugin(&self) -> Option<&ReceiverPlugin> {
        match &self.code {
            Code::Plugin(plugin) => Some(plugin),
            Code::Handler(_) => None,
        }
    }

    /// Counts a stall that `watch` sees against the plugin, if this is one.
    pub(super) fn follow(&self, watch: &Arc<Watch>) {
        if let Some(plugin) = self.plugin() {
            plugin.condition().follow(watch);
        }
    }

    pub(super) fn reconfigure(&self, context: &Context, host: &Options) {
        if let Some(Err(error)) = self.plugin().map(|plugin| plugin.reconfigure(host)) {
            context.counters.add(Count::PluginErrors);
            log::warn!("receiver {} keeps its old options: {error}", self.name);
        }
    }

    /// Afterwards `reply` is empty, or fit to send.
    #[inline]
    pub(super) fn serve(
        &self,
        context: &Context,
        request: &Request<'_>,
        reply: &mut Wrapper,
    ) -> Outcome {
        let outcome = match &self.code {
            Code::Handler(handler) => contain(|| Ok(handler.handle(request, reply))),
            Code::Plugin(plugin) => {
                let subnet = context.subnet.as_ref().map(PassiveLock::current);
                plugin
                    .receive(request, subnet.as_deref(), &context.link, reply)
                    .map(|()| Outcome::Done)
            }
        };
        let checked = match outcome {
            Ok(Outcome::Defer) if request.may_block => {
                Err(Error::other("it deferred a request on a worker"))
            }
            Ok(Outcome::Defer) => {
                reply.resize(0);
                return Outcome::Defer;
            }
            Ok(Outcome::Done) => {
                check_reply(request.mad, reply.bytes()).map(|len| _ = reply.resize(len))
            }
            Err(error) => Err(error),
        };
        match checked {
            Ok(()) => _ = context.counters.add(Count::Served),
            Err(error) => self.fail(context, request, &error, reply),
        }
        Outcome::Done
    }

    #[cold]
    fn fail(&self, context: &Context, request: &Request<'_>, error: &Error, reply: &mut Wrapper) {
        let header = Header::read_padded(request.mad);
        context.counters.add_drop(DropReason::ReceiverFailed);
        context.counters.add(Count::PluginErrors);
        let nth = self.failures.fetch_add(1, Relaxed) + 1;
        if worth_logging(nth) {
            let (method, attribute, lid) = (header.method(), header.attribute(), request.from.lid);
            log::warn!(
                "receiver {} failed on {method}({attribute}) from LID {lid}: {error} (failure {nth})",
                self.name
            );
        }
        let status = match (error.kind(), header.class() == Class::SUBNET_ADMINISTRATION) {
            (ErrorKind::Unsupported, _) => Status::BAD_ATTRIBUTE,
            (ErrorKind::Invalid, true) => Status::REQUEST_INVALID,
            (ErrorKind::Invalid, false) => Status::INVALID_VALUE,
            (_, true) => Status::NO_RESOURCES,
            (_, false) => Status::BUSY,
        };
        refuse(request.mad, status, reply);
    }
}

/// The reply that says only `status`; `None` for a method that takes no such answer.
pub fn refusal(request: &[u8], status: Status) -> Option<Mad> {
    let mad = Mad::read_padded(request);
    if matches!(mad.method(), Method::SEND | Method::TRAP | Method::REPORT)
        || mad.method().is_response()
    {
        return None;
    }
    Some(match mad.class() {
        class if class.is_smp() => Smp::from(mad).reply(status).into(),
        Class::SUBNET_ADMINISTRATION => Mad::join(SaHeader::read_padded(request).reply(status), []),
        class => {
            let mut reply = mad.with_method(mad.method().response()).with_status(status);
            if class.has_rmpp() {
                reply.as_bytes_mut()[Header::SIZE..RmppHeader::SIZE].fill(0);
            }
            reply
        }
    })
}

pub(super) fn refuse(request: &[u8], status: Status, reply: &mut Wrapper) {
    match refusal(request, status) {
        Some(mad) => reply.set(mad),
        None => _ = reply.resize(0),
    }
}
