//! MADs, a log to search, and a port whose other end is the test.

use std::sync::{Arc, Once};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use parking_lot::Mutex;
use rsm_engine::*;
use rsm_plugin::{Binding, Plugin, Received};
use rsm_wire::{Address, AttributeId, Class, Lid, Mad, Method, PKey};

pub(crate) const CLASS: Class = Class(0x09);
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const START: Duration = Duration::ZERO;

pub(crate) const fn claim(attribute: u16) -> Claim {
    Claim::new(CLASS, 1, &[Method::GET], AttributeId(attribute))
}

pub(crate) fn get(attribute: u16, transaction: u64) -> Mad {
    Mad::default()
        .with_base_version(1)
        .with_class(CLASS)
        .with_class_version(1)
        .with_method(Method::GET)
        .with_attribute(AttributeId(attribute))
        .with_transaction_id(transaction)
}

pub(crate) fn answer(request: &[u8]) -> Mad {
    Mad::read_padded(request).with_method(Method::GET_RESPONSE)
}

pub(crate) fn host(lid: u16) -> Address {
    Address::gsi(Lid(lid))
}

pub(crate) fn engine(limits: Limits) -> Engine<u32> {
    keep_log();
    Engine::new(limits, 1, None)
}

pub(crate) fn add_plugin(engine: &mut Engine<u32>, plugin: &'static Plugin) {
    let registry = Registry::new(&[plugin]).unwrap();
    let name = &registry.iter().next().unwrap().name;
    engine
        .add_receiver(registry.receiver(name, &Options::new()).unwrap())
        .unwrap();
}

pub(crate) fn sent(engine: &mut Engine<u32>) -> Vec<Mad> {
    std::iter::from_fn(|| Some(Mad::read_padded(engine.poll_transmit()?.mad))).collect()
}

/// What the engine sends for one request, once its queues have run.
pub(crate) fn ask(engine: &mut Engine<u32>, request: impl AsRef<[u8]>) -> Option<Mad> {
    assert_eq!(engine.handle_mad(START, host(7), request.as_ref()), None);
    engine.advance(START);
    let mut replies = sent(engine);
    assert!(replies.len() <= 1 && engine.pool().in_use() == 0);
    replies.pop()
}

static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Keeper;

impl log::Log for Keeper {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        LINES.lock().push(record.args().to_string());
    }

    fn flush(&self) {}
}

pub(crate) fn keep_log() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        log::set_logger(&Keeper).unwrap();
        log::set_max_level(log::LevelFilter::Info);
    });
}

/// How many lines hold `text`. All tests share the log, so each uses names of its own.
pub(crate) fn logged(text: &str) -> usize {
    LINES
        .lock()
        .iter()
        .filter(|line| line.contains(text))
        .count()
}

#[track_caller]
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < PATIENCE,
            "gave up; the log: {:#?}",
            LINES.lock()
        );
        thread::sleep(Duration::from_millis(1));
    }
}

type Message = (Address, Vec<u8>);

pub(crate) struct Cable {
    arrivals: (Sender<Message>, Receiver<Message>),
    too_large: Mutex<Option<Message>>,
    departures: (Sender<Message>, Receiver<Message>),
    pub(crate) bound: Mutex<Vec<Binding>>,
    /// What `bind` and `send` fail with.
    pub(crate) failure: Mutex<Option<ErrorKind>>,
}

impl Cable {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            arrivals: unbounded(),
            too_large: Mutex::default(),
            departures: unbounded(),
            bound: Mutex::default(),
            failure: Mutex::default(),
        })
    }

    pub(crate) fn drive(self: &Arc<Self>, engine: &mut Engine<u32>) -> Result<Driver> {
        Driver::new(Arc::clone(self) as _, engine, Instant::now())
    }

    pub(crate) fn deliver(&self, from: Address, mad: impl AsRef<[u8]>) {
        self.arrivals.0.send((from, mad.as_ref().to_vec())).unwrap();
    }

    #[track_caller]
    pub(crate) fn next_sent(&self) -> Mad {
        Mad::read_padded(&self.departures.1.recv_timeout(PATIENCE).unwrap().1)
    }

    fn check(&self) -> Result<()> {
        self.failure
            .lock()
            .map_or(Ok(()), |kind| Err(Error::new(kind, "the cable says no")))
    }
}

impl Port for Cable {
    fn attributes(&self) -> Result<PortAttributes> {
        Ok(PortAttributes::default())
    }

    fn pkeys(&self) -> Result<Vec<PKey>> {
        Ok(vec![PKey::DEFAULT])
    }

    fn bind(&self, binding: &Binding) -> Result<()> {
        self.check().map(|()| self.bound.lock().push(*binding))
    }

    fn unbind(&self, _: Class, _: u8) -> Result<()> {
        Ok(())
    }

    fn set_is_sm(&self, _: bool) -> Result<()> {
        Ok(())
    }

    fn send(&self, to: &Address, mad: &[u8], _: Duration) -> Result<()> {
        self.check()
            .map(|()| self.departures.0.send((*to, mad.to_vec())).unwrap())
    }

    fn receive(&self, buffer: &mut [u8], wait: Duration) -> Result<Received> {
        let mut held = self.too_large.lock();
        let Some((from, mad)) = held
            .take()
            .or_else(|| self.arrivals.1.recv_timeout(wait).ok())
        else {
            return Ok(Received::Nothing);
        };
        let len = mad.len();
        let Some(room) = buffer.get_mut(..len) else {
            *held = Some((from, mad));
            return Ok(Received::TooLarge { len });
        };
        room.copy_from_slice(&mad);
        Ok(Received::Mad { from, len })
    }
}
