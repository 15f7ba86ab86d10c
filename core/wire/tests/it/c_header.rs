//! Generates `include/rsm_fields.h` from the layouts, and fails when the committed one is stale.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use rsm_wire::*;

const HEAD: &str = r#"/*
 * The codes and fields of InfiniBand's management datagrams. It needs no library.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * For each field F of an attribute or header A:
 * - rsm_A_F(a) reads it and rsm_A_set_F(a, value) writes it, in host byte order. `a` points to
 *   RSM_A_SIZE bytes in wire order, aligned or not. Bits of `value` that do not fit are dropped.
 * - If it is wider than 64 bits, rsm_A_F(a) points to its RSM_A_F_SIZE bytes instead.
 * - If A is a record of the SA's, RSM_A_BY_F is its part of a component mask.
 * The entries of a table have rsm_A(a, index) and rsm_A_set(a, index, value). Indexes wrap.
 */

/* Generated from the Rust sources by `RSM_REGENERATE=1 cargo test -p rsm-wire`. */

#ifndef RSM_FIELDS_H
#define RSM_FIELDS_H

#include <stdint.h>

/* `width` bits, of which the first is bit `first` of `bytes`, counted from the top of byte 0. */
static inline uint64_t rsm_bits(const void *bytes, unsigned first, unsigned width)
{
    uint64_t value = 0;
    while (width > 0) {
        unsigned room = 8 - first % 8, count = width < room ? width : room;
        unsigned byte = ((const uint8_t *)bytes)[first / 8];
        value = value << count | (byte >> (room - count) & ((1u << count) - 1));
        first += count;
        width -= count;
    }
    return value;
}

static inline void rsm_set_bits(void *bytes, unsigned first, unsigned width, uint64_t value)
{
    while (width > 0) {
        unsigned room = 8 - first % 8, count = width < room ? width : room;
        unsigned mask = ((1u << count) - 1) << (room - count);
        unsigned part = (unsigned)(value >> (width - count)) << (room - count);
        uint8_t *byte = (uint8_t *)bytes + first / 8;
        *byte = (uint8_t)((*byte & ~mask) | (part & mask));
        first += count;
        width -= count;
    }
}

/* Like strchr, it drops the `const`, so that one function serves readers and writers. */
static inline uint8_t *rsm_bytes_at(const void *bytes, unsigned offset)
{
    return (uint8_t *)(uintptr_t)bytes + offset;
}
"#;

struct View {
    /// As Rust has it.
    source: &'static str,
    name: &'static str,
    size: usize,
    fields: &'static [Field],
}

macro_rules! views {
    ($($name:ident: $view:ty,)*) => {
        &[$(View {
            source: stringify!($view),
            name: stringify!($name),
            size: <$view>::SIZE,
            fields: <$view>::FIELDS,
        }),*]
    };
}

const VIEWS: &[View] = views! {
    mad: Mad,
    smp: Smp,
    rmpp: RmppHeader,
    sa: SaHeader,
    perf: CounterMad,
    class_port_info: ClassPortInfo,
    notice: Notice,
    node_info: NodeInfo,
    switch_info: SwitchInfo,
    port_info: PortInfo,
    port_info_extended: PortInfoExtended,
    sm_info: SmInfo,
    inform_info: InformInfo,
    cm_path: cm::Path,
    cm_req: cm::Request,
    cm_mra: cm::ReceiptAck,
    cm_rej: cm::Reject,
    cm_rep: cm::Reply,
    cm_rtu: cm::ReadyToUse,
    cm_dreq: cm::DisconnectRequest,
    cm_drep: cm::DisconnectReply,
    cm_sidr_req: cm::SidrRequest,
    cm_sidr_rep: cm::SidrReply,
    cm_lap: cm::LoadAlternatePath,
    cm_apr: cm::AlternatePathResponse,
};

/// A record, the attribute that its field `info` holds, and where its components meet.
type Components = (&'static View, &'static [Field], fn() -> &'static [usize]);

macro_rules! records {
    ($($name:ident: $view:ty $(= $info:ty)?,)*) => {
        &[$((&views!($name: $view,)[0], [$(<$info>::FIELDS,)? &[]][0], <$view>::boundaries)),*]
    };
}

const RECORDS: &[Components] = records! {
    node_record: NodeRecord = NodeInfo,
    port_info_record: PortInfoRecord = PortInfo,
    link_record: LinkRecord,
    switch_info_record: SwitchInfoRecord = SwitchInfo,
    linear_forwarding_record: LinearForwardingRecord,
    multicast_forwarding_record: MulticastForwardingRecord,
    sl_to_vl_record: SlToVlRecord,
    vl_arbitration_record: VlArbitrationRecord,
    pkey_table_record: PKeyTableRecord,
    guid_info_record: GuidInfoRecord,
    sm_info_record: SmInfoRecord = SmInfo,
    path_record: PathRecord,
    multi_path_record: MultiPathRecord,
    mc_member_record: McMemberRecord,
    service_record: ServiceRecord,
    inform_info_record: InformInfoRecord = InformInfo,
};

/// The tables: each one's name, size in bytes and entries.
const TABLES: &[(&str, usize, usize)] = &[
    ("linear_forwarding_table", 64, 64),
    (
        "multicast_forwarding_table",
        MulticastBlock::SIZE,
        MulticastBlock::ENTRIES,
    ),
    ("pkey_table", PKeyBlock::SIZE, PKeyBlock::ENTRIES),
    ("guid_info", GuidInfo::SIZE, GuidInfo::ENTRIES),
    (
        "vl_arbitration_table",
        VlArbitration::SIZE,
        VlArbitration::ENTRIES,
    ),
    ("sl_to_vl_table", SlToVl::SIZE, 16),
];

#[derive(Default)]
struct Writer(String);

impl Writer {
    fn section(&mut self, title: &str) {
        writeln!(self.0, "\n/* {title} */").unwrap();
    }

    fn constant(&mut self, name: &str, value: impl std::fmt::Display) {
        writeln!(self.0, "#define RSM_{} {value}", name.to_uppercase()).unwrap();
    }

    fn codes<N: AsRef<str>>(&mut self, prefix: &str, codes: impl IntoIterator<Item = (N, u64)>) {
        self.0.push('\n');
        for (name, value) in codes {
            self.constant(
                &format!("{prefix}_{}", name.as_ref()),
                format_args!("{value:#x}u"),
            );
        }
    }

    /// `index` is a further parameter, which `first` may use.
    fn accessors(&mut self, [get, set]: [String; 2], index: &str, first: &str, width: usize) {
        let kind = format!("uint{}_t", width.next_power_of_two().max(8));
        writeln!(
            self.0,
            "static inline {kind} rsm_{get}(const void *a{index}) {{ return ({kind})rsm_bits(a, {first}, {width}); }}\n\
             static inline void rsm_{set}(void *a{index}, {kind} value) {{ rsm_set_bits(a, {first}, {width}, value); }}"
        )
        .unwrap();
    }

    fn field(&mut self, view: &str, name: &str, offset: usize, width: usize) {
        let name = name
            .strip_prefix("rmpp_")
            .filter(|_| view == "rmpp")
            .unwrap_or(name);
        // A lane map is a table, though it would fit a number.
        if width <= 64 && name != "lanes" {
            let names = [format!("{view}_{name}"), format!("{view}_set_{name}")];
            return self.accessors(names, "", &offset.to_string(), width);
        }
        self.constant(&format!("{view}_{name}_size"), width / 8);
        let byte = offset / 8;
        writeln!(
            self.0,
            "static inline uint8_t *rsm_{view}_{name}(const void *a) {{ return rsm_bytes_at(a, {byte}); }}"
        )
        .unwrap();
    }

    fn view(&mut self, view: &View) {
        self.section(view.source);
        self.constant(&format!("{}_size", view.name), view.size);
        // The `mad` accessors serve every class.
        let place = |field: &Field| (field.name, field.offset, field.width);
        let is_common = |field: &Field| Header::FIELDS.iter().any(|it| place(it) == place(field));
        let adds_to_the_header =
            view.name != "mad" && view.fields.iter().any(|it| it.name == "class");
        for field in view
            .fields
            .iter()
            .filter(|it| !(adds_to_the_header && is_common(it)))
        {
            self.field(view.name, field.name, field.offset, field.width);
        }
    }

    fn components(&mut self, &(view, info, boundaries): &Components) {
        let outer = view
            .fields
            .iter()
            .map(|it| (it.name.to_owned(), it.offset, it.width));
        let start = view
            .fields
            .iter()
            .find(|it| it.name == "info")
            .map_or(0, |it| it.offset);
        let inner = info
            .iter()
            .map(|it| (format!("info_{}", it.name), start + it.offset, it.width));
        for (name, offset, width) in outer.filter(|it| it.0 != "info").chain(inner) {
            let spans = boundaries().windows(2).enumerate();
            let spans = spans.filter(|(_, span)| span[0] < offset + width && offset < span[1]);
            let mask: u64 = spans.map(|(component, _)| 1 << component).sum();
            self.constant(
                &format!("{}_by_{name}", view.name),
                format_args!("UINT64_C({mask:#x})"),
            );
        }
    }
}

fn write_codes(out: &mut Writer) {
    macro_rules! codes {
        ($($prefix:ident: $kind:ty,)*) => {$(
            out.codes(stringify!($prefix), <$kind>::NAMED.iter().map(|(name, code)| (name, code.0.into())));
        )*};
    }
    codes! {
        class: Class,
        method: Method,
        mad_status: Status,
        attr: AttributeId,
        rmpp_type: RmppType,
        node_type: NodeType,
        port_state: PortState,
        physical_state: PhysicalState,
        mtu: Mtu,
        lanes: VirtualLanes,
        width: Width,
        sm_state: SmState,
        trap: TrapNumber,
        selector: Selector,
        cm_service: cm::Service,
        cm_answered: cm::Answered,
        cm_reject: cm::RejectReason,
        cm_sidr_status: cm::SidrStatus,
    }
    let attributes = [
        ("port_info_extended", PortInfoExtended::ATTRIBUTE),
        ("port_counters", CounterSet::Basic.attribute()),
        ("port_counters_extended", CounterSet::Extended.attribute()),
    ];
    out.codes("attr", attributes.map(|(name, id)| (name, id.0.into())));
    out.codes(
        "rate",
        Rate::all().map(|rate| (format!("{}_mbps", rate.mbps()), rate.0.into())),
    );
    let flags = Capabilities::all().iter_names();
    out.codes("cap", flags.map(|(name, flag)| (name, flag.bits().into())));
    let flags = Capabilities2::all().iter_names();
    out.codes("cap2", flags.map(|(name, flag)| (name, flag.bits().into())));
    let orders = [
        ("handover", SmInfo::HANDOVER),
        ("acknowledge", SmInfo::ACKNOWLEDGE),
        ("disable", SmInfo::DISABLE),
        ("standby", SmInfo::STANDBY),
        ("discover", SmInfo::DISCOVER),
    ];
    out.codes("sm_order", orders.map(|(name, order)| (name, order.into())));
    let lids = [
        ("last_unicast", Lid::LAST_UNICAST),
        ("first_multicast", Lid::FIRST_MULTICAST),
        ("permissive", Lid::PERMISSIVE),
    ];
    out.codes("lid", lids.map(|(name, lid)| (name, lid.0.into())));
    out.constant("default_pkey", format_args!("{:#x}u", PKey::DEFAULT.0));
    out.constant(
        "default_prefix",
        format_args!("UINT64_C({:#x})", Gid::DEFAULT_PREFIX),
    );
    out.constant("mad_header_size", Header::SIZE);
    out.constant("most_hops", DirectedPath::MAX_HOPS);
    out.constant("smp_version", Smp::VERSION);
    out.constant("sa_version", SaHeader::VERSION);
    out.constant("perf_data_offset", CounterMad::DATA);
}

/// `SymbolErrors` as `symbol_errors`.
fn snake_case(name: &str) -> String {
    let words = name.chars().enumerate().flat_map(|(at, letter)| {
        [
            (at > 0 && letter.is_uppercase()).then_some('_'),
            Some(letter.to_ascii_lowercase()),
        ]
    });
    words.flatten().collect()
}

fn generate() -> String {
    let mut out = Writer(HEAD.to_owned());
    write_codes(&mut out);
    VIEWS.iter().for_each(|view| out.view(view));
    for record in RECORDS {
        out.view(record.0);
        out.components(record);
    }
    for (name, set) in [
        ("port_counters", CounterSet::Basic),
        ("port_counters_extended", CounterSet::Extended),
    ] {
        out.section(name);
        for slot in set.slots(CounterSupport::all()) {
            out.field(
                name,
                &snake_case(&format!("{:?}", slot.counter)),
                slot.offset,
                slot.width,
            );
        }
    }
    for &(name, size, entries) in TABLES {
        out.section(name);
        out.constant(&format!("{name}_size"), size);
        out.constant(&format!("{name}_entries"), entries);
        let (width, names) = (8 * size / entries, [name.to_owned(), format!("{name}_set")]);
        out.accessors(
            names,
            ", unsigned index",
            &format!("index % {entries} * {width}"),
            width,
        );
    }
    out.0 + "\n#endif /* RSM_FIELDS_H */\n"
}

#[test]
fn the_committed_header_is_the_generated_one() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../include/rsm_fields.h");
    if env::var_os("RSM_REGENERATE").is_some() {
        return fs::write(path, generate()).unwrap();
    }
    let stale = "include/rsm_fields.h is stale: run `RSM_REGENERATE=1 cargo test -p rsm-wire`";
    assert!(fs::read_to_string(path).unwrap() == generate(), "{stale}");
}
