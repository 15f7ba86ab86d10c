//! A running service, and the host's calls as it sees them.

use std::ffi::{CString, c_char, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr;
use std::time::Duration;

use rsm_plugin::abi::*;
use rsm_plugin::bridge::{Growable, answer, c_string, slice_at, text_at, with_raw_event};
use rsm_plugin::{Command, Event, Finding};
use rsm_subnet::Subnet;
use rsm_wire::Guid;

use super::{Instance, subnet_table};
use crate::desk::Desk;
use crate::page::Page;
use crate::{Error, ErrorKind, Options, Result};

/// The most that one command may print.
const MOST_ANSWER_BYTES: usize = 256 << 20;

pub struct ServicePlugin(pub(crate) Instance);

/// What the host's calls reach during one callback.
struct Context<'a> {
    desk: &'a mut Desk,
    subnet: Option<&'a Subnet>,
    /// What the last call lent.
    text: CString,
    places: Vec<RsmPlace>,
}

/// Lends `body` the host's table.
fn lend(desk: &mut Desk, body: impl FnOnce(&RsmServiceHost) -> Result<()>) -> Result<()> {
    let subnet = desk.subnet();
    let table = subnet.as_deref().map(subnet_table);
    let (now, wall_time, role) = (desk.now, desk.wall_time(), desk.role());
    let mut context = Context {
        desk,
        subnet: subnet.as_deref(),
        text: CString::default(),
        places: Vec::new(),
    };
    body(&RsmServiceHost {
        context: (&raw mut context).cast(),
        time_ns: now.as_nanos() as u64,
        wall_time_ns: wall_time.as_nanos() as u64,
        subnet: table.as_ref().map_or(ptr::null(), ptr::from_ref),
        role: role.0,
        set_timer: Some(set_timer),
        cancel_timer: Some(cancel_timer),
        request: Some(request),
        set_problems: Some(set_problems),
        note: Some(note),
        avoid_cables: Some(avoid_cables),
        select: Some(select),
        name_of: Some(name_of),
        state_folder: Some(state_folder),
        ..Growable::empty()
    })
}

impl ServicePlugin {
    pub(crate) fn start(&mut self, desk: &mut Desk) -> Result<()> {
        lend(desk, |host| invoke!(self.0, service.start(host)))
    }

    pub(crate) fn on_timer(&mut self, desk: &mut Desk, timer: u64) -> Result<()> {
        lend(desk, |host| invoke!(self.0, service.on_timer(host, timer)))
    }

    pub(crate) fn on_reply(
        &mut self,
        desk: &mut Desk,
        token: u64,
        reply: Option<&[u8]>,
    ) -> Result<()> {
        let (mad, len) = reply.map_or((ptr::null(), 0), |mad| (mad.as_ptr(), mad.len()));
        lend(desk, |host| {
            invoke!(self.0, service.on_reply(host, token, mad, len))
        })
    }

    pub(crate) fn on_event(&mut self, desk: &mut Desk, event: &Event) -> Result<()> {
        lend(desk, |host| {
            with_raw_event(event, host.subnet, |event| {
                invoke!(self.0, service.on_event(host, event))
            })
        })
    }

    pub(crate) fn on_command(&mut self, desk: &mut Desk, command: &Command) -> Result<String> {
        if self.0.info.tables.service.on_command.is_none() {
            return Err(Error::new(ErrorKind::Unsupported, "it has no commands"));
        }
        let strings = Vec::from_iter(command.words.iter().map(|word| c_string(word)));
        let words = Vec::from_iter(strings.iter().map(|word| word.as_ptr()));
        let mut text = String::new();
        let command = RsmCommand {
            words: words.as_ptr(),
            count: words.len(),
            json: command.json.into(),
            context: (&raw mut text).cast(),
            print: Some(print),
            ..Growable::empty()
        };
        lend(desk, |host| {
            invoke!(self.0, service.on_command(host, &command))
        })?;
        if text.len() > MOST_ANSWER_BYTES {
            return Err(Error::other("its answer is over 256 MiB; ask for less"));
        }
        Ok(text)
    }

    pub(crate) fn on_scrape(&mut self, desk: &mut Desk, page: &mut Page) -> Result<()> {
        let metrics = RsmMetrics {
            context: ptr::from_mut(page).cast(),
            family: Some(family),
            sample: Some(sample),
            ..Growable::empty()
        };
        lend(desk, |host| {
            invoke!(self.0, service.on_scrape(host, &metrics))
        })
    }

    pub(crate) fn reconfigure(
        &mut self,
        desk: &mut Desk,
        host_options: &Options,
        own: Vec<(String, String)>,
    ) -> Result<()> {
        let is_changed = own != self.0.own_options;
        if is_changed && self.0.info.tables.service.reconfigure.is_none() {
            let cause = "it takes new options only at a restart";
            return Err(Error::new(ErrorKind::Unsupported, cause));
        }
        self.0
            .replace_options(host_options, own, |instance, options| {
                lend(desk, |host| {
                    invoke!(instance, service.reconfigure(host, options))
                })
            })
    }
}

/// The host's calls that can fail. Each is sound because `lend` made the context, the callback
/// that it was lent to still runs on this thread, and the service keeps the header's contract.
macro_rules! calls {
    ($(fn $name:ident($context:ident $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        unsafe extern "C" fn $name(
            context: *mut c_void,
            $($argument: $type,)*
            error: *mut RsmError,
        ) -> RsmStatus {
            // SAFETY: see above.
            unsafe {
                let $context = &mut *context.cast::<Context<'_>>();
                answer(error, || $body)
            }
        }
    )*};
}

fn refuse_null<T>(pointer: *const T) -> Result<()> {
    match pointer.is_null() {
        true => Err(Error::invalid("an argument is NULL")),
        false => Ok(()),
    }
}

calls! {
    fn set_timer(context, timer: u64, after_ns: u64) {
        context.desk.set_timer(timer, Duration::from_nanos(after_ns))
    }

    fn request(context, token: u64, to: *const RsmAddress, mad: *const u8, len: usize) {
        refuse_null(to)?;
        context.desk.request(token, (*to).into(), slice_at(mad, len), context.subnet)
    }

    fn set_problems(context, problems: *const RsmFinding, count: usize) {
        // The array's step is the size that the service was built with.
        let step = if count == 0 { 0 } else { refuse_null(problems).map(|()| (*problems).size)? };
        if count > 0 && (step < size_of::<usize>() * 4 || !step.is_multiple_of(align_of::<RsmFinding>())) {
            return Err(Error::invalid("set `size` to sizeof(RsmFinding) in each problem"));
        }
        let problems = (0..count).map(|index| Finding::from_raw(problems.byte_add(index * step)));
        context.desk.set_problems(problems)
    }

    fn note(context, note: *const RsmFinding) {
        refuse_null(note)?;
        context.desk.note(Finding::from_raw(note))
    }

    fn select(context, name: *const c_char, places: *mut *const RsmPlace, count: *mut usize) {
        refuse_null(places).and(refuse_null(count))?;
        let found = context.desk.select(&text_at(name))?;
        context.places = found.into_iter().map(|end| Some(end).into()).collect();
        (*places, *count) = (context.places.as_ptr(), context.places.len());
        Ok(())
    }

    fn state_folder(context, path: *mut *const c_char) {
        refuse_null(path)?;
        let folder = context.desk.state_folder()?.into_os_string().into_vec();
        context.text = CString::new(folder).map_err(|error| Error::invalid(error.to_string()))?;
        *path = context.text.as_ptr();
        Ok(())
    }
}

unsafe extern "C" fn cancel_timer(context: *mut c_void, timer: u64) {
    // SAFETY: as for `calls`.
    let context = unsafe { &mut *context.cast::<Context<'_>>() };
    context.desk.cancel_timer(timer);
}

unsafe extern "C" fn avoid_cables(context: *mut c_void, cables: *const RsmPlace, count: usize) {
    // SAFETY: as for `calls`.
    let (context, cables) =
        unsafe { (&mut *context.cast::<Context<'_>>(), slice_at(cables, count)) };
    let cables = cables.iter().filter_map(|&place| place.into());
    context.desk.avoid_cables(cables.collect());
}

unsafe extern "C" fn name_of(context: *mut c_void, guid: u64) -> *const c_char {
    // SAFETY: as for `calls`.
    let context = unsafe { &mut *context.cast::<Context<'_>>() };
    let Some(name) = context.desk.name_of(context.subnet, Guid(guid)) else {
        return ptr::null();
    };
    context.text = c_string(&name);
    context.text.as_ptr()
}

unsafe extern "C" fn print(context: *mut c_void, text: *const c_char) {
    // SAFETY: `on_command` made the context, and the service passes a string.
    let (answer, text) = unsafe { (&mut *context.cast::<String>(), text_at(text)) };
    if answer.len() <= MOST_ANSWER_BYTES {
        let is_harmless = |c: char| !c.is_control() || matches!(c, '\n' | '\t');
        answer.extend(
            text.chars()
                .map(|c| if is_harmless(c) { c } else { '\u{FFFD}' }),
        );
    }
}

unsafe extern "C" fn family(context: *mut c_void, name: *const c_char, help: *const c_char) {
    // SAFETY: `on_scrape` made the context, and the service passes strings.
    unsafe { (*context.cast::<Page>()).family(&text_at(name), &text_at(help)) }
}

unsafe extern "C" fn sample(
    context: *mut c_void,
    labels: *const RsmOption,
    count: usize,
    value: f64,
) {
    // SAFETY: `on_scrape` made the context, and the service passes `count` pairs of strings.
    unsafe {
        let bytes = |text: *const c_char| match text.is_null() {
            true => &[][..],
            false => std::ffi::CStr::from_ptr(text).to_bytes(),
        };
        let labels = slice_at(labels, count).iter();
        let labels = labels.map(|label| (bytes(label.key), bytes(label.value)));
        (*context.cast::<Page>()).sample(labels, value);
    }
}
