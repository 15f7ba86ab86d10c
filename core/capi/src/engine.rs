//! The pool, transactions and the dispatcher, for a C manager that sweeps by itself.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant, UNIX_EPOCH};

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};
use rsm_engine::{Driver, Engine, Handle, Input, Limits, Options, Pool, ReceiverPlugin};
use rsm_plugin::abi::*;
use rsm_plugin::bridge::Growable;
use rsm_wire::Address;

use crate::context::RsmContext;
use crate::ffi::{Lent, check_length, require, text, wait_of};
use crate::port::{OpenPort, RsmPort};
use crate::send::{Delivery, RsmSend};
use crate::status::{Outcome, RSM_NOTHING_YET, entry, fail};

/// The MAD-wrapper pool, the transactions and the dispatcher of one port.
pub struct RsmEngine {
    port: Arc<OpenPort>,
    /// Reentrant, so that a receiver that calls back gets an error and not a deadlock. `None` while
    /// the engine is being freed.
    core: ReentrantMutex<RefCell<Option<Core>>>,
    /// The threads that wait for `core`, other than to poll.
    callers: AtomicUsize,
    /// How many polls should return at once.
    wakes: AtomicUsize,
}

/// A message on loan from an engine's pool.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RsmWrapper {
    /// The size of this struct.
    pub size: usize,
    /// The message, which starts as zeroes. It lives until the loan ends.
    pub mad: *mut u8,
    /// Its length, as asked for.
    pub len: usize,
    /// Names the loan. It is refused once the loan has ended.
    pub loan: u64,
}

/// What became of a message. It and all that it points to live until the callback returns.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RsmCompletion {
    /// The size of this struct.
    pub size: usize,
    /// The message as it was given to `rsm_engine_send`.
    pub request: *const u8,
    /// Its length.
    pub request_len: usize,
    /// The whole reply; or NULL if none came or none was expected.
    pub reply: *const u8,
    /// Its length, or 0.
    pub reply_len: usize,
    /// The reply's sender, or else where the message was sent.
    pub address: RsmAddress,
    /// `RSM_OK`, `RSM_ERROR_TIMED_OUT`, or `RSM_ERROR_CLOSED` if the engine is being freed.
    pub status: RsmStatus,
    /// Zero.
    pub reserved: u32,
}

/// Takes what became of a message, on the thread that is in `rsm_engine_poll` or
/// `rsm_engine_free`. It may make any call but those two.
pub type RsmCompleted =
    Option<unsafe extern "C" fn(user: *mut c_void, completion: *const RsmCompletion)>;

// SAFETY: it is `repr(C)`, begins with its size, and holds only integers and raw pointers.
unsafe impl Growable for RsmWrapper {}
// SAFETY: as above.
unsafe impl Growable for RsmCompletion {}

/// A message whose callback is still to be called.
struct Sent {
    to: Address,
    completed: RsmCompleted,
    user: *mut c_void,
}

/// Copies of what a callback is shown, since it runs without the engine's lock.
#[derive(Default)]
struct Copies {
    request: Vec<u8>,
    reply: Vec<u8>,
}

struct Finished {
    sent: Sent,
    status: RsmStatus,
}

struct Core {
    // The driver lets go of the port before the engine waits for its workers.
    driver: Driver,
    /// A request's token is the wrapper that the caller sent.
    engine: Engine<Handle>,
    lent: BTreeSet<Handle>,
    sent: BTreeMap<Handle, Sent>,
    /// Those of `sent` that expect no reply.
    one_way: VecDeque<Handle>,
    scratch: Vec<u8>,
}

impl Core {
    fn loan(&self, wrapper: &RsmWrapper) -> Outcome<Handle> {
        match u32::try_from(wrapper.loan).map(Handle) {
            Ok(handle) if self.lent.contains(&handle) => Ok(handle),
            _ => fail(
                RSM_ERROR_INVALID,
                "the wrapper is not on loan from this engine: it was returned or sent already",
            ),
        }
    }

    fn copy(pool: &Pool, wrapper: Handle, to: &mut Vec<u8>) {
        to.clear();
        to.extend(pool.get(wrapper).map_or(&[][..], |wrapper| wrapper.bytes()));
    }

    fn finish(
        &mut self,
        wrapper: Handle,
        status: RsmStatus,
        copies: &mut Copies,
    ) -> Option<Finished> {
        Self::copy(self.engine.pool(), wrapper, &mut copies.request);
        self.engine.pool_mut().give_back(wrapper);
        Some(Finished {
            sent: self.sent.remove(&wrapper)?,
            status,
        })
    }

    /// How soon a turn has work, should nothing arrive.
    fn next_work(&self) -> Option<Duration> {
        match self.one_way.is_empty() {
            true => Some(
                self.engine
                    .poll_timeout()?
                    .saturating_sub(self.driver.now()),
            ),
            false => Some(Duration::ZERO),
        }
    }

    fn turn(&mut self, wait: Duration, copies: &mut Copies) -> Outcome<Option<Finished>> {
        copies.reply.clear();
        if let Some(wrapper) = self.one_way.pop_front() {
            return Ok(self.finish(wrapper, RSM_OK, copies));
        }
        let until = self.driver.now().saturating_add(wait);
        Ok(match self.driver.turn(&mut self.engine, until)?.1 {
            Some(Input::Reply { token, from, mad }) => {
                copies.reply.extend(mad);
                self.sent.entry(token).and_modify(|sent| sent.to = from);
                self.finish(token, RSM_OK, copies)
            }
            Some(Input::TimedOut { token }) => self.finish(token, RSM_ERROR_TIMED_OUT, copies),
            _ => None,
        })
    }
}

impl Finished {
    fn report(self, copies: &Copies) {
        let completion = RsmCompletion {
            request: copies.request.as_ptr(),
            request_len: copies.request.len(),
            reply: if copies.reply.is_empty() {
                ptr::null()
            } else {
                copies.reply.as_ptr()
            },
            reply_len: copies.reply.len(),
            address: self.sent.to.into(),
            status: self.status,
            ..Growable::empty()
        };
        if let Some(completed) = self.sent.completed {
            // SAFETY: the contract of `RsmCompleted`; the completion outlives the call.
            unsafe { completed(self.sent.user, &completion) }
        }
    }
}

impl RsmEngine {
    /// Takes the engine from a poll that waits.
    fn with<T>(&self, body: impl FnOnce(&mut Core) -> Outcome<T>) -> Outcome<T> {
        let guard = self.core.try_lock().unwrap_or_else(|| {
            self.callers.fetch_add(1, SeqCst);
            self.port.waker.wake();
            let guard = self.core.lock();
            self.callers.fetch_sub(1, SeqCst);
            guard
        });
        self.holding(guard, body)
    }

    fn holding<T>(
        &self,
        guard: ReentrantMutexGuard<'_, RefCell<Option<Core>>>,
        body: impl FnOnce(&mut Core) -> Outcome<T>,
    ) -> Outcome<T> {
        let outcome = match guard.try_borrow_mut().as_deref_mut() {
            Ok(Some(core)) => {
                let outcome = body(core);
                self.port.alarm.set(|| core.next_work());
                outcome
            }
            Ok(None) => fail(RSM_ERROR_CLOSED, "the engine is being freed"),
            Err(_) => fail(
                RSM_ERROR_BUSY,
                "a receiver with RSM_RECEIVER_NEVER_BLOCKS cannot call its engine",
            ),
        };
        // Or a thread that polls in a loop would take it again at once.
        ReentrantMutexGuard::unlock_fair(guard);
        outcome
    }

    /// One turn of a poll. It waits only while nobody else needs the engine.
    fn turn(&self, wait: Duration, copies: &mut Copies) -> Outcome<Option<Finished>> {
        let start = Instant::now();
        let Some(guard) = self.core.try_lock_for(wait) else {
            return Ok(None);
        };
        self.holding(guard, |core| {
            let is_wanted = self.callers.load(SeqCst) > 0 || self.wakes.load(SeqCst) > 0;
            let left = wait.saturating_sub(start.elapsed());
            core.turn(if is_wanted { Duration::ZERO } else { left }, copies)
        })
    }

    pub(crate) fn add(&self, receiver: ReceiverPlugin) -> Outcome {
        self.with(|core| {
            core.engine.add_receiver(receiver)?;
            Ok(core.driver.bind(&core.engine)?)
        })
    }
}

/// Starts an engine on a port. Until the engine is freed it alone binds, sends and receives there:
/// the port's own bindings and requests end, and its calls for those are `RSM_ERROR_BUSY`.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_engine_new(
    port: Option<&RsmPort>,
    engine: Option<&mut MaybeUninit<Box<RsmEngine>>>,
) -> RsmStatus {
    entry(|| {
        require!(port, engine);
        let (port, seed) = (
            Arc::clone(&port.0),
            UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos(),
        );
        let mut inner = Engine::new(Limits::default(), seed, None);
        let driver = Driver::new(Arc::clone(&port.port) as _, &mut inner, Instant::now())?;
        port.lend()?;
        let core = Core {
            driver,
            engine: inner,
            lent: BTreeSet::new(),
            sent: BTreeMap::new(),
            one_way: VecDeque::new(),
            scratch: Vec::new(),
        };
        engine.write(Box::new(RsmEngine {
            port,
            core: ReentrantMutex::new(RefCell::new(Some(core))),
            callers: AtomicUsize::new(0),
            wakes: AtomicUsize::new(0),
        }));
        Ok(())
    })
}

/// Completes each message that is still in flight with `RSM_ERROR_CLOSED`, ends every loan, clears
/// IsSM, waits up to a second for receivers that are running, and frees the engine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_engine_free(engine: *mut RsmEngine) {
    entry(|| {
        // SAFETY: the header's rules for pointers. Callbacks use the engine until they have ended.
        let Some(shared) = (unsafe { engine.as_ref() }) else {
            return Ok(());
        };
        let core = shared.core.lock().take();
        if let Some(mut core) = core {
            let mut copies = Copies::default();
            while let Some(&wrapper) = core.sent.keys().next() {
                let status = if core.one_way.contains(&wrapper) {
                    RSM_OK
                } else {
                    RSM_ERROR_CLOSED
                };
                if let Some(finished) = core.finish(wrapper, status, &mut copies) {
                    finished.report(&copies);
                }
            }
            let bindings = core.engine.bindings();
            drop(core);
            shared.port.take_back(&bindings);
        }
        // SAFETY: `rsm_engine_new` made it as a box, and nothing uses it any more.
        drop(unsafe { Box::from_raw(engine) });
        Ok(())
    });
}

/// Starts one of the context's receivers, such as "class-port-info", and binds what it claims.
/// A claim that clashes with an earlier one is `RSM_ERROR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_engine_add_receiver(
    engine: Option<&RsmEngine>,
    context: Option<&RsmContext>,
    name: *const c_char,
) -> RsmStatus {
    entry(|| {
        require!(engine, context);
        // SAFETY: the header's rules for pointers.
        let receiver = context
            .registry
            .lock()
            .receiver(unsafe { text(name, "name") }?, &Options::new())?;
        engine.add(receiver)
    })
}

/// As `rsm_port_set_is_sm`, for the engine's port.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_engine_set_is_sm(engine: Option<&RsmEngine>, on: u8) -> RsmStatus {
    entry(|| {
        require!(engine);
        engine.with(|core| Ok(core.driver.set_is_sm(on != 0)?))
    })
}

/// Takes a wrapper from the pool, with room for a message of `len` bytes: 256, unless it uses RMPP.
/// The pool has 16,384, and a request in flight holds two. An empty pool is `RSM_ERROR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_engine_take(
    engine: Option<&RsmEngine>,
    len: usize,
    wrapper: *mut RsmWrapper,
) -> RsmStatus {
    entry(|| {
        require!(engine);
        check_length(len)?;
        // SAFETY: the header's rules for pointers.
        let wrapper = unsafe { Lent::at(wrapper, "wrapper") }?;
        engine.with(|core| {
            let Some((handle, taken)) = core.engine.pool_mut().take(Address::default()) else {
                return fail(
                    RSM_ERROR_BUSY,
                    "the pool is empty; return wrappers, or poll for replies",
                );
            };
            wrapper.write(RsmWrapper {
                mad: taken.resize(len).as_mut_ptr(),
                len,
                loan: handle.0.into(),
                ..Growable::empty()
            });
            core.lent.insert(handle);
            Ok(())
        })
    })
}

/// Returns a wrapper that was not sent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_engine_return(
    engine: Option<&RsmEngine>,
    wrapper: *const RsmWrapper,
) -> RsmStatus {
    entry(|| {
        require!(engine);
        // SAFETY: the header's rules for pointers.
        let wrapper = unsafe { Lent::at(wrapper, "wrapper") }?.read();
        engine.with(|core| {
            let handle = core.loan(&wrapper)?;
            core.lent.remove(&handle);
            core.engine.pool_mut().give_back(handle);
            Ok(())
        })
    })
}

/// Sends a wrapper's message, and does not wait. The engine chooses a request's transaction ID and
/// repeats it; one that the port refuses is logged, and times out. `RSM_OK` ends the loan, and
/// promises exactly one call of `completed`. That and `user` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rsm_engine_send(
    engine: Option<&RsmEngine>,
    how: *const RsmSend,
    wrapper: *const RsmWrapper,
    completed: RsmCompleted,
    user: *mut c_void,
) -> RsmStatus {
    entry(|| {
        require!(engine);
        // SAFETY: the header's rules for pointers.
        let wrapper = unsafe { Lent::at(wrapper, "wrapper") }?.read();
        engine.with(|core| {
            let handle = core.loan(&wrapper)?;
            Core::copy(core.engine.pool(), handle, &mut core.scratch);
            // SAFETY: the header's rules for pointers.
            let Delivery { to, retry } =
                unsafe { Delivery::new(&engine.port, &core.scratch, how) }?;
            let request = match retry {
                Some(retry) => Some(core.engine.request(
                    core.driver.now(),
                    to,
                    &core.scratch,
                    retry,
                    handle,
                )?),
                None if core.engine.pool().in_use() == Pool::CAPACITY => {
                    return fail(
                        RSM_ERROR_BUSY,
                        "the pool is empty; return wrappers, or poll for replies",
                    );
                }
                None => {
                    core.engine.send(to, &core.scratch);
                    None
                }
            };
            if let Err(error) = core.driver.flush(&mut core.engine) {
                request.map(|request| core.engine.cancel(request));
                return Err(error.into());
            }
            core.lent.remove(&handle);
            core.one_way.extend(request.is_none().then_some(handle));
            core.sent.insert(
                handle,
                Sent {
                    to,
                    completed,
                    user,
                },
            );
            Ok(())
        })
    })
}

/// Runs the engine on this thread until one message is completed, or for `wait_ms`, which gives
/// `RSM_NOTHING_YET`. A negative wait is for ever. Requests reach the receivers, and retries are
/// sent, only during this call.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_engine_poll(engine: Option<&RsmEngine>, wait_ms: i32) -> RsmStatus {
    entry(|| {
        require!(engine);
        let (start, wait, mut copies) = (Instant::now(), wait_of(wait_ms), Copies::default());
        loop {
            let left = wait.saturating_sub(start.elapsed());
            if let Some(finished) = engine.turn(left, &mut copies)? {
                finished.report(&copies);
                return Ok(());
            }
            let wake = (engine.wakes).fetch_update(SeqCst, SeqCst, |wakes| wakes.checked_sub(1));
            if wake.is_ok() || left.is_zero() {
                return fail(RSM_NOTHING_YET, "no message was completed");
            }
        }
    })
}

/// Makes one `rsm_engine_poll` return `RSM_NOTHING_YET` at once: one that waits now, or else the
/// next that completes nothing. It is not for a signal handler.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_engine_wake(engine: Option<&RsmEngine>) -> RsmStatus {
    entry(|| {
        require!(engine);
        engine.wakes.fetch_add(1, SeqCst);
        engine.port.waker.wake();
        Ok(())
    })
}

/// A descriptor for the caller's own `poll`, `select` or `epoll`. It is readable while
/// `rsm_engine_poll` may have work. Call that with no wait until it returns `RSM_NOTHING_YET`. The
/// descriptor is that of the engine's port: do not read or close it.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_engine_descriptor(
    engine: Option<&RsmEngine>,
    descriptor: Option<&mut MaybeUninit<c_int>>,
) -> RsmStatus {
    entry(|| {
        require!(engine, descriptor);
        descriptor.write(engine.port.alarm.descriptor(&engine.port.port)?);
        Ok(())
    })
}

/// How many messages are still to be completed, and how many wrappers the caller holds.
#[unsafe(no_mangle)]
pub extern "C" fn rsm_engine_outstanding(
    engine: Option<&RsmEngine>,
    messages: Option<&mut MaybeUninit<usize>>,
    wrappers: Option<&mut MaybeUninit<usize>>,
) -> RsmStatus {
    entry(|| {
        require!(engine, messages, wrappers);
        engine.with(|core| {
            messages.write(core.sent.len());
            wrappers.write(core.lent.len());
            Ok(())
        })
    })
}
