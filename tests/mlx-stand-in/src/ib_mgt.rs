//! `libib_mgt.so`.

use std::ffi::c_char;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use rsm_plugin::{Binding, Port, Received};
use rsm_wire::{Address, Class, Gid, GlobalRoute, Lid, MAD_SIZE, RmppHeader};

use crate::{STATE, State, enter, text};

const EHNDL: i32 = -255;
const EGEN: i32 = -254;
const EBUSY: i32 = -253;
const EPORT: i32 = -251;
const EINVALID_PACKET: i32 = -248;
const EMASK_EMPTY: i32 = -246;
const ECLASS: i32 = -239;

/// Stands for both SMP classes among the owners.
const MANAGER: u8 = 0;

#[repr(C, align(8))]
struct Descriptor([u8; 72]);

type OnReceive = extern "C" fn(u32, usize, &mut [u8; MAD_SIZE], &mut Descriptor);
type OnSent = extern "C" fn(u32, u64, i32, usize);

#[derive(Clone, Copy)]
pub(crate) struct Handle {
    port: usize,
    is_gsi: bool,
    on_receive: Option<(OnReceive, usize)>,
    on_sent: Option<(OnSent, usize)>,
}

impl State {
    fn handle(&self, number: u32, is_gsi: bool) -> Result<Handle, i32> {
        self.handles
            .get(&number)
            .copied()
            .filter(|handle| handle.is_gsi == is_gsi)
            .ok_or(EHNDL)
    }

    fn bind(&mut self, number: u32, class: u8) -> Result<(), i32> {
        let port = self.handle(number, class != MANAGER)?.port;
        if self.owners.contains_key(&(port, class)) {
            return Err(EBUSY);
        }
        if Class(class).has_rmpp() {
            // Or the simulator would take each segment for a whole message.
            let mut raw = Binding::new(Class(class), 0).with_oui(Class(class).has_oui().into());
            raw.rmpp = false;
            self.ports[port].port.bind(&raw).or(Err(EGEN))?;
        }
        self.owners.insert((port, class), number);
        Ok(())
    }

    fn unbind(&mut self, number: u32, class: u8) -> Result<(), i32> {
        let key = (self.handle(number, class != MANAGER)?.port, class);
        if self.owners.get(&key) != Some(&number) {
            return Err(EGEN);
        }
        self.owners.remove(&key);
        Ok(())
    }

    fn loses(&mut self, header: &RmppHeader) -> bool {
        let before = self.to_lose.len();
        if header.class().has_rmpp() && header.active() {
            self.to_lose
                .retain(|&doomed| doomed != (header.rmpp_type(), header.segment()));
        }
        self.lost += (before - self.to_lose.len()) as u32;
        before != self.to_lose.len()
    }
}

/// Calls back from a thread of its own, for as long as the port lasts.
pub(crate) fn start_delivering(index: usize, port: Weak<dyn Port>) {
    thread::spawn(move || {
        let mut mad = [0; MAD_SIZE];
        while let Some(port) = port.upgrade() {
            match port.receive(&mut mad, Duration::from_millis(100)) {
                Ok(Received::Mad { from, len }) => {
                    mad[len..].fill(0);
                    deliver(index, &port, &from, &mut mad);
                }
                // A whole message from a program that leaves RMPP to the simulator.
                Ok(Received::TooLarge { len }) => {
                    _ = port.receive(&mut vec![0; len], Duration::ZERO)
                }
                Ok(_) => {}
                Err(_) => return,
            }
        }
    });
}

fn deliver(
    index: usize,
    port: &Arc<dyn Port>,
    from: &Address,
    mad: &mut [u8; MAD_SIZE],
) -> Option<()> {
    let class = if Class(mad[1]).is_smp() {
        MANAGER
    } else {
        mad[1]
    };
    let (number, (callback, context)) = {
        let state = STATE.lock();
        let state = state.as_ref()?;
        state
            .ports
            .get(index)
            .filter(|local| Arc::ptr_eq(&local.port, port))?;
        let number = *state.owners.get(&(index, class))?;
        (number, state.handles.get(&number)?.on_receive?)
    };
    let mut descriptor = Descriptor([0; 72]);
    let mut put =
        |offset: usize, bytes: &[u8]| descriptor.0[offset..][..bytes.len()].copy_from_slice(bytes);
    put(8, &from.lid.0.to_ne_bytes());
    put(10, &[from.sl]);
    put(12, &from.qp.to_ne_bytes());
    put(16, &[from.path_bits, from.global.is_some().into()]);
    if let Some(route) = from.global {
        let local = port.attributes().ok()?;
        put(20, &[6, route.traffic_class]);
        put(24, &route.flow_label.to_ne_bytes());
        put(31, &[route.hop_limit]);
        put(32, &route.gid.0.to_be_bytes());
        put(
            48,
            &Gid::new(local.gid_prefix, local.port_guid).0.to_be_bytes(),
        );
    }
    put(64, &u32::from(from.pkey_index.unwrap_or(0)).to_ne_bytes());
    callback(number, context, mad, &mut descriptor);
    // Both are gone once the callback returns.
    mad.fill(0xDD);
    Some(())
}

fn send(
    function: &'static str,
    number: u32,
    mad: &[u8; MAD_SIZE],
    vector: &[u8; 32],
    request: u64,
    qp: Option<u32>,
) -> i32 {
    let lid = Lid(u16::from_ne_bytes([vector[2], vector[3]]));
    let mut to = qp.map_or(Address::smp(lid), |_| Address::gsi(lid));
    (to.qp, to.sl, to.path_bits, to.pkey_index) = (qp.unwrap_or(0), vector[0], vector[4], Some(0));
    to.global = (vector[6] != 0).then(|| GlobalRoute {
        traffic_class: vector[7],
        flow_label: u32::from_ne_bytes(vector[8..12].try_into().unwrap()),
        hop_limit: vector[12],
        gid_index: vector[13],
        gid: Gid(u128::from_be_bytes(vector[14..30].try_into().unwrap())),
    });
    let mut on_sent = None;
    let code = enter(function, |state| {
        let handle = state.handle(number, qp.is_some())?;
        if !state.loses(&RmppHeader::read_padded(mad)) {
            state.ports[handle.port]
                .port
                .send(&to, mad, Duration::ZERO)
                .or(Err(EINVALID_PACKET))?;
        }
        on_sent = handle.on_sent;
        Ok(())
    });
    if let Some((callback, context)) = on_sent {
        callback(number, request, 0, context);
    }
    code
}

#[unsafe(no_mangle)]
unsafe extern "C" fn IB_MGT_get_handle(
    id: *const c_char,
    port: u8,
    kind: u32,
    number: &mut u32,
) -> i32 {
    enter("IB_MGT_get_handle", |state| {
        // SAFETY: an ID is a C string.
        let port = state.find_port(&unsafe { text(id) }, port).ok_or(EPORT)?;
        *number = state.new_handle();
        state.handles.insert(
            *number,
            Handle {
                port,
                is_gsi: kind == 1,
                on_receive: None,
                on_sent: None,
            },
        );
        Ok(())
    })
}

/// It does not unbind.
#[unsafe(no_mangle)]
extern "C" fn IB_MGT_release_handle(number: u32) -> i32 {
    enter("IB_MGT_release_handle", |state| {
        state.handles.remove(&number).map(drop).ok_or(EHNDL)
    })
}

#[unsafe(no_mangle)]
extern "C" fn IB_MGT_bind_sm(number: u32) -> i32 {
    enter("IB_MGT_bind_sm", |state| state.bind(number, MANAGER))
}

#[unsafe(no_mangle)]
extern "C" fn IB_MGT_unbind_sm(number: u32) -> i32 {
    enter("IB_MGT_unbind_sm", |state| state.unbind(number, MANAGER))
}

#[unsafe(no_mangle)]
extern "C" fn IB_MGT_bind_gsi_class(number: u32, class: u8) -> i32 {
    enter("IB_MGT_bind_gsi_class", |state| match class {
        0x02..=0x4F => state.bind(number, class),
        _ => Err(ECLASS),
    })
}

#[unsafe(no_mangle)]
extern "C" fn IB_MGT_unbind_gsi_class(number: u32, class: u8) -> i32 {
    enter("IB_MGT_unbind_gsi_class", |state| {
        state.unbind(number, class)
    })
}

#[unsafe(no_mangle)]
extern "C" fn IB_MGT_reg_cb(
    number: u32,
    on_receive: Option<OnReceive>,
    receive_context: usize,
    on_sent: Option<OnSent>,
    send_context: usize,
    mask: u32,
) -> i32 {
    enter("IB_MGT_reg_cb", |state| {
        let handle = state.handles.get_mut(&number).ok_or(EHNDL)?;
        if mask & 1 != 0 {
            handle.on_sent = on_sent.zip(Some(send_context));
        }
        if mask & 2 != 0 {
            handle.on_receive = on_receive.zip(Some(receive_context));
        }
        if mask & 3 == 0 {
            Err(EMASK_EMPTY)
        } else {
            Ok(())
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn IB_MGT_send_mad(
    number: u32,
    mad: &[u8; MAD_SIZE],
    vector: &[u8; 32],
    request: u64,
    _: u32,
) -> i32 {
    send("IB_MGT_send_mad", number, mad, vector, request, None)
}

#[unsafe(no_mangle)]
extern "C" fn IB_MGT_send_mad_to_qp(
    number: u32,
    mad: &[u8; MAD_SIZE],
    vector: &[u8; 32],
    request: u64,
    _: u32,
    qp: u32,
) -> i32 {
    send(
        "IB_MGT_send_mad_to_qp",
        number,
        mad,
        vector,
        request,
        Some(qp),
    )
}
