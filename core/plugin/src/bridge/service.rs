//! The C callbacks behind a Rust service. They are sound as those of [`super::export`] are.

use std::ffi::c_void;

use super::convert::event_from_raw;
use super::options::with_options;
use super::{Growable, answer, c_string, slice_at, text_at};
use crate::abi::*;
use crate::{Command, Host, Metrics, Service};

pub(crate) const fn table<S: Service>() -> RsmService {
    RsmService {
        size: size_of::<RsmService>(),
        problem_kinds: S::PROBLEM_KINDS.as_ptr(),
        start: Some(start::<S>),
        on_timer: Some(on_timer::<S>),
        on_reply: Some(on_reply::<S>),
        on_event: Some(on_event::<S>),
        on_command: Some(on_command::<S>),
        on_scrape: Some(on_scrape::<S>),
        reconfigure: Some(reconfigure::<S>),
    }
}

macro_rules! callbacks {
    ($(fn $name:ident($service:ident, $host:ident $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        unsafe extern "C" fn $name<S: Service>(
            state: *mut c_void,
            host: *const RsmServiceHost,
            $($argument: $type,)*
            error: *mut RsmError,
        ) -> RsmStatus {
            // SAFETY: the host's contract, by which calls come one at a time.
            unsafe {
                let ($service, $host) = (&mut *state.cast::<S>(), &Host::from_raw(host));
                answer(error, || $body)
            }
        }
    )*};
}

callbacks! {
    fn start(service, host) {
        service.start(host)
    }

    fn on_timer(service, host, timer: u64) {
        service.on_timer(host, timer)
    }

    fn on_reply(service, host, token: u64, mad: *const u8, len: usize) {
        service.on_reply(host, token, (!mad.is_null()).then(|| slice_at(mad, len)))
    }

    fn on_event(service, host, event: *const RsmEvent) {
        service.on_event(host, &event_from_raw(&RsmEvent::read(event)))
    }

    fn on_command(service, host, command: *const RsmCommand) {
        let raw = RsmCommand::read(command);
        let words = slice_at(raw.words, raw.count).iter().map(|&word| text_at(word));
        let text = service.on_command(host, &Command::new(words, raw.json != 0))?;
        if let Some(print) = raw.print {
            print(raw.context, c_string(&text).as_ptr());
        }
        Ok(())
    }

    fn on_scrape(service, host, metrics: *const RsmMetrics) {
        service.on_scrape(host, &mut Metrics::from_raw(metrics))
    }

    fn reconfigure(service, host, options: *const RsmOptions) {
        with_options(options, |options| service.reconfigure(host, options))
    }
}
