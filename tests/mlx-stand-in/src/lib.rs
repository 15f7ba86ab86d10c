//! One library that stands in for both `libvapi.so` and `libib_mgt.so`, in front of the simulator.
//!
//! It shares no declaration with the transport: where that has a struct, this has offsets, and the
//! other way round. Its options are words of `KEY=VALUE`, from `MLX_STAND_IN` or [`stand_in_start`]:
//! those of the `sim` transport, or with `path` those of the `socket` transport, and `lose`, a comma
//! list of RMPP segment numbers whose first data packet and first ACK are dropped.
#![allow(
    clippy::missing_safety_doc,
    reason = "the contracts are those of the vendor's headers"
)]

mod ib_mgt;
mod vapi;

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Arc;

use parking_lot::Mutex;
use rsm_plugin::{Options, Port, PortAttributes, Transport};
use rsm_vendor_sim::SimTransport;
use rsm_vendor_sim::socket::SocketTransport;
use rsm_wire::RmppType;

static STATE: Mutex<Option<State>> = Mutex::new(None);

#[derive(Default)]
struct State {
    ports: Vec<LocalPort>,
    /// Each open adapter handle's adapter.
    adapters: BTreeMap<u32, String>,
    handles: BTreeMap<u32, ib_mgt::Handle>,
    /// The handle that owns a class of a port. Class 0 is the subnet manager's packets.
    owners: BTreeMap<(usize, u8), u32>,
    last_handle: u32,
    /// Which call from now fails, and with what code.
    failure: Option<(u32, i32)>,
    failed_function: &'static str,
    to_lose: Vec<(RmppType, u32)>,
    lost: u32,
}

struct LocalPort {
    listed: PortAttributes,
    port: Arc<dyn Port>,
    is_sm: bool,
}

impl State {
    fn new(words: &str) -> Self {
        let pairs = words
            .split_whitespace()
            .filter_map(|word| word.split_once('='));
        let options = pairs.collect::<Options>().with("bare", true);
        let numbers = options
            .get("lose")
            .into_iter()
            .flat_map(|list| list.split(','));
        let numbers = numbers.map(|number| number.parse().unwrap());
        Self {
            ports: match options.get("path") {
                Some(_) => open_all::<SocketTransport>(&options),
                None => open_all::<SimTransport>(&options),
            },
            to_lose: numbers
                .flat_map(|number| [(RmppType::DATA, number), (RmppType::ACK, number)])
                .collect(),
            ..Self::default()
        }
    }

    fn new_handle(&mut self) -> u32 {
        self.last_handle += 1;
        self.last_handle
    }

    fn find_port(&self, adapter: &str, number: u8) -> Option<usize> {
        self.ports
            .iter()
            .position(|port| port.listed.adapter == adapter && port.listed.number == number)
    }

    fn outstanding(&self) -> usize {
        let managers = self.ports.iter().filter(|port| port.is_sm).count();
        self.adapters.len() + self.handles.len() + self.owners.len() + managers
    }
}

fn open_all<T: Transport>(options: &Options) -> Vec<LocalPort> {
    let transport = T::new(options).unwrap();
    let open = |(index, listed)| {
        let port: Arc<dyn Port> = Arc::new(transport.open(&listed).unwrap());
        ib_mgt::start_delivering(index, Arc::downgrade(&port));
        LocalPort {
            listed,
            port,
            is_sm: false,
        }
    };
    transport
        .ports()
        .unwrap()
        .into_iter()
        .enumerate()
        .map(open)
        .collect()
}

/// Runs the body of an exported function, unless a test wants this call to fail.
fn enter(function: &'static str, body: impl FnOnce(&mut State) -> Result<(), i32>) -> i32 {
    let mut state = STATE.lock();
    let state = state.get_or_insert_with(|| {
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(report) };
        State::new(&std::env::var("MLX_STAND_IN").expect("MLX_STAND_IN is not set"))
    });
    match &mut state.failure {
        Some((0, code)) => {
            let code = *code;
            (state.failure, state.failed_function) = (None, function);
            return code;
        }
        Some((calls, _)) => *calls -= 1,
        None => {}
    }
    body(state).err().unwrap_or(0)
}

extern "C" fn report() {
    eprintln!(
        "stand-in: {} outstanding, {} lost",
        stand_in_outstanding(),
        stand_in_lost()
    );
}

unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller passes a C string.
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}

/// Starts afresh with these options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stand_in_start(options: *const c_char) {
    // SAFETY: the caller passes a C string.
    *STATE.lock() = Some(State::new(&unsafe { text(options) }));
}

/// Lets `calls` calls pass, and fails the next with `code`.
#[unsafe(no_mangle)]
pub extern "C" fn stand_in_fail(calls: u32, code: i32) {
    let mut state = STATE.lock();
    let state = state.as_mut().unwrap();
    (state.failure, state.failed_function) = (Some((calls, code)), "");
}

/// Writes the name of the function that was made to fail, and returns its length.
#[unsafe(no_mangle)]
pub extern "C" fn stand_in_failed_function(name: &mut [u8; 32]) -> usize {
    let function = STATE.lock().as_ref().unwrap().failed_function;
    name[..function.len()].copy_from_slice(function.as_bytes());
    function.len()
}

/// The handles, bindings and IsSM bits that are held.
#[unsafe(no_mangle)]
pub extern "C" fn stand_in_outstanding() -> usize {
    STATE.lock().as_ref().map_or(0, State::outstanding)
}

/// The packets that were dropped for the option `lose`.
#[unsafe(no_mangle)]
pub extern "C" fn stand_in_lost() -> u32 {
    STATE.lock().as_ref().map_or(0, |state| state.lost)
}
