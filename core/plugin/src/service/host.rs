use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;
use std::time::{Duration, SystemTime};

use rsm_wire::{Address, Guid, SmState};

use super::Finding;
use crate::abi::*;
use crate::bridge::{Growable, c_string, call, slice_at, text_at};
use crate::{LinkEnd, Result, Subnet};

/// What the host does for a service. No call waits but [`Self::state_folder`].
pub struct Host(RsmServiceHost);

/// Makes one of the host's calls that can fail.
macro_rules! ask {
    ($host:ident.$call:ident($($argument:expr),*)) => {
        call(|error| match $host.0.$call {
            // SAFETY: the table is lent for the callback, on this thread, and every argument
            // outlives the call.
            Some(call) => unsafe { call($host.0.context, $($argument,)* error) },
            None => RSM_ERROR_UNSUPPORTED,
        })
    };
}

impl Host {
    /// The most requests that may be unanswered.
    pub const BUDGET: usize = RSM_SERVICE_BUDGET as usize;

    /// # Safety
    /// `raw` keeps the contract of [`RsmServiceHost`] while the result lives.
    pub(crate) unsafe fn from_raw(raw: *const RsmServiceHost) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { RsmServiceHost::read(raw) })
    }

    /// When the callback began, by a clock that never runs backwards. In a simulation it is virtual.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.0.time_ns)
    }

    /// The same by the wall clock.
    pub fn wall_time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.0.wall_time_ns)
    }

    /// The manager's role. It is Not Active where no manager runs.
    pub fn role(&self) -> SmState {
        SmState(self.0.role)
    }

    /// The newest snapshot, which only a master keeps up to date. `None` where no manager runs.
    pub fn subnet(&self) -> Option<Subnet<'_>> {
        // SAFETY: the snapshot is lent for as long as the host is.
        unsafe { Subnet::from_raw(self.0.subnet) }
    }

    /// Has `on_timer` called once, at least 1 ms from now. It replaces the timer of that number.
    /// A service may have 65,536.
    pub fn set_timer(&self, timer: u64, after: Duration) -> Result<()> {
        let after = after.as_nanos().try_into().unwrap_or(u64::MAX);
        ask!(self.set_timer(timer, after))
    }

    /// Forgets a timer, if it is set.
    pub fn cancel_timer(&self, timer: u64) {
        if let Some(cancel) = self.0.cancel_timer {
            // SAFETY: the table is lent for the callback, on this thread.
            unsafe { cancel(self.0.context, timer) }
        }
    }

    /// Sends a request of one packet, and later calls `on_reply` once with `token`.
    ///
    /// The host writes the transaction ID, and a LID-routed SMP's M_Key. It sends a Get again if
    /// need be, and any other method once, and only while no other manager may be master. It
    /// fails as `Busy` when [`Self::BUDGET`] is spent, and as `Denied` for an SMP that is no Get.
    pub fn request(&self, token: u64, to: Address, mad: impl AsRef<[u8]>) -> Result<()> {
        let (to, mad) = (RsmAddress::from(to), mad.as_ref());
        ask!(self.request(token, &to, mad.as_ptr(), mad.len()))
    }

    /// Replaces all of this service's problems, with up to 4,096. Their kinds are among
    /// [`Service::PROBLEM_KINDS`](super::Service::PROBLEM_KINDS).
    pub fn set_problems(&self, problems: &[Finding]) -> Result<()> {
        let (raw, _strings): (Vec<_>, Vec<_>) = problems.iter().map(Finding::to_raw).unzip();
        ask!(self.set_problems(raw.as_ptr(), raw.len()))
    }

    /// Publishes an event, which the other services hear as a note. It fails as `Busy` while 1,024
    /// wait.
    pub fn note(&self, note: &Finding) -> Result<()> {
        let (raw, _strings) = note.to_raw();
        ask!(self.note(&raw))
    }

    /// Replaces the cables that this service advises routes to avoid. Each is a switch's port.
    pub fn avoid_cables(&self, cables: impl IntoIterator<Item = LinkEnd>) {
        let cables = Vec::from_iter(cables.into_iter().map(|end| RsmPlace::from(Some(end))));
        if let Some(avoid) = self.0.avoid_cables {
            // SAFETY: the table is lent for the callback, and `cables` outlives the call.
            unsafe { avoid(self.0.context, cables.as_ptr(), cables.len()) }
        }
    }

    /// What a name means in rsm's commands. Port 0 stands for a whole node.
    pub fn select(&self, name: &str) -> Result<Vec<LinkEnd>> {
        let (name, mut places, mut count) = (c_string(name), ptr::null(), 0);
        ask!(self.select(name.as_ptr(), &mut places, &mut count))?;
        // SAFETY: they live until the next call.
        let places = unsafe { slice_at(places, count) };
        Ok(places.iter().filter_map(|&place| place.into()).collect())
    }

    /// The name by which rsm shows a node, safe to print. `None` if the snapshot lacks it.
    pub fn name_of(&self, node: Guid) -> Option<String> {
        // SAFETY: the table is lent for the callback, and the name lives until the next call.
        unsafe {
            let name = self.0.name_of?(self.0.context, node.0);
            (!name.is_null()).then(|| text_at(name).into_owned())
        }
    }

    /// Makes this service's own folder. It fails as `NotFound` if the host keeps no state.
    pub fn state_folder(&self) -> Result<PathBuf> {
        let mut path = ptr::null();
        ask!(self.state_folder(&mut path))?;
        // SAFETY: after success it is a string that lives until the next call.
        Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()).into())
    }
}
