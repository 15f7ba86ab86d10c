//! Any MAD, field by field.

use std::fmt::{Display, Write};

use crate::*;

/// A header, an attribute or a record of a MAD.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Section {
    /// `Header`, `Data`, or the standard's name for the attribute.
    pub name: &'static str,
    /// The fields that the bytes hold in full, in order.
    pub fields: Vec<DescribedField>,
}

/// One field of a [`Section`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DescribedField {
    /// The getter's name; a field of a view inside another reads `info.node_guid`.
    pub name: String,
    /// The value as people read it. It is safe to print.
    pub text: String,
    /// The value, if the field is a number of at most 32 bits.
    pub number: Option<u32>,
}

/// Describes a packet, or a whole RMPP message with each of its records. What has no known layout
/// comes as hex.
pub fn describe(mad: &[u8]) -> Result<Vec<Section>, TooShort> {
    let header = Header::read(mad)?;
    let class = header.class();
    let mut sections = vec![header_section(mad, &header)];
    let data = mad.get(class.data_offset()..).unwrap_or_default();
    let data = if class.is_smp() {
        &data[..data.len().min(64)]
    } else {
        data
    };

    let rmpp = RmppHeader::read_padded(mad);
    let is_rmpp = class.has_rmpp() && rmpp.active();
    if is_rmpp && ![RmppType::NONE, RmppType::DATA].contains(&rmpp.rmpp_type()) {
        return Ok(sections);
    }
    // Records run across segments, so only the first one is sure to begin with a record.
    let begins_with_record = !is_rmpp || rmpp.segment() <= 1;
    let attribute = match (class, header.method()) {
        (Class::SUBNET_ADMINISTRATION, Method::GET_MULTI_RESPONSE) => AttributeId::PATH_RECORD,
        _ => header.attribute(),
    };
    let known = attribute.name(class).zip(shape(class, attribute));
    let Some((name, shape)) = known.filter(|_| begins_with_record) else {
        sections.extend(raw_section(data));
        return Ok(sections);
    };

    let data = match is_rmpp && rmpp.last() && mad.len() == MAD_SIZE {
        true => without_padding(data, &rmpp),
        false => data,
    };
    let stride = usize::from(SaHeader::read_padded(mad).attribute_offset()) * 8;
    let is_table =
        class == Class::SUBNET_ADMINISTRATION && is_rmpp && header.method().is_response();
    if is_table && stride != 0 {
        let records = data.chunks_exact(stride);
        let rest = raw_section(records.remainder());
        sections.extend(
            records
                .map(|record| section(name, shape, record))
                .chain(rest),
        );
    } else if !data.is_empty() {
        let mut attribute = section(name, shape, data);
        attribute.add_tail(&header, data);
        sections.push(attribute);
    }
    Ok(sections)
}

fn without_padding<'a>(data: &'a [u8], rmpp: &RmppHeader) -> &'a [u8] {
    let class_header = rmpp.class().data_offset() - RmppHeader::SIZE;
    let length = (rmpp.length_or_window() as usize).checked_sub(class_header);
    length.and_then(|length| data.get(..length)).unwrap_or(data)
}

#[derive(Clone, Copy)]
enum Shape {
    /// A view, and the shapes of those of its fields that are views themselves.
    Fields(&'static [Field], &'static [(&'static str, Shape)]),
    /// One value of this many bytes.
    Whole(usize, fn(&[u8]) -> String),
}

fn list(entries: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for entry in entries {
        let _ = write!(text, "{entry} ");
    }
    text.pop();
    text
}

const DESCRIPTION: Shape = Shape::Whole(64, |bytes| {
    NodeDescription(bytes.try_into().unwrap_or([0; 64])).to_string()
});
const PORTS: Shape = Shape::Whole(64, |bytes| list(bytes));
const GUIDS: Shape = Shape::Whole(64, |bytes| list(GuidInfo::read_padded(bytes).entries()));
const PKEYS: Shape = Shape::Whole(64, |bytes| list(PKeyBlock::read_padded(bytes).entries()));
const MASKS: Shape = Shape::Whole(64, |bytes| {
    list(
        MulticastBlock::read_padded(bytes)
            .entries()
            .map(|mask| format!("{mask:#06x}")),
    )
});
const LANES: Shape = Shape::Whole(8, |bytes| {
    list((0..16).map(|sl| SlToVl::read_padded(bytes).lane(sl)))
});
const WEIGHTS: Shape = Shape::Whole(64, |bytes| {
    let entries = VlArbitration::read_padded(bytes).entries();
    list(entries.map(|entry| format!("{}:{}", entry >> 8 & 0xF, entry & 0xFF)))
});

macro_rules! view {
    ($view:ty $(, $field:ident: $shape:expr)*) => {
        const { Shape::Fields(<$view>::FIELDS, &[$((stringify!($field), $shape)),*]) }
    };
}

fn shape(class: Class, attribute: AttributeId) -> Option<Shape> {
    use AttributeId as Id;
    Some(match attribute {
        Id::CLASS_PORT_INFO => view!(ClassPortInfo),
        Id::NOTICE => view!(Notice),
        Id::INFORM_INFO => view!(InformInfo),
        _ if class.is_smp() => match attribute {
            Id::NODE_DESCRIPTION => DESCRIPTION,
            Id::NODE_INFO => view!(NodeInfo),
            Id::SWITCH_INFO => view!(SwitchInfo),
            Id::GUID_INFO => GUIDS,
            Id::PORT_INFO => view!(PortInfo),
            Id::PKEY_TABLE => PKEYS,
            Id::SL_TO_VL_TABLE => LANES,
            Id::VL_ARBITRATION_TABLE => WEIGHTS,
            Id::LINEAR_FORWARDING_TABLE => PORTS,
            Id::MULTICAST_FORWARDING_TABLE => MASKS,
            Id::SM_INFO => view!(SmInfo),
            _ => return None,
        },
        _ if class == Class::SUBNET_ADMINISTRATION => match attribute {
            Id::NODE_RECORD => view!(NodeRecord, info: view!(NodeInfo)),
            Id::PORT_INFO_RECORD => view!(PortInfoRecord, info: view!(PortInfo)),
            Id::SL_TO_VL_RECORD => view!(SlToVlRecord, lanes: LANES),
            Id::SWITCH_INFO_RECORD => view!(SwitchInfoRecord, info: view!(SwitchInfo)),
            Id::LINEAR_FORWARDING_RECORD => view!(LinearForwardingRecord, ports: PORTS),
            Id::MULTICAST_FORWARDING_RECORD => view!(MulticastForwardingRecord, masks: MASKS),
            Id::SM_INFO_RECORD => view!(SmInfoRecord, info: view!(SmInfo)),
            Id::LINK_RECORD => view!(LinkRecord),
            Id::GUID_INFO_RECORD => view!(GuidInfoRecord, guids: GUIDS),
            Id::SERVICE_RECORD => view!(ServiceRecord),
            Id::PKEY_TABLE_RECORD => view!(PKeyTableRecord, keys: PKEYS),
            Id::PATH_RECORD => view!(PathRecord),
            Id::VL_ARBITRATION_RECORD => view!(VlArbitrationRecord, table: WEIGHTS),
            Id::MC_MEMBER_RECORD => view!(McMemberRecord),
            Id::MULTI_PATH_RECORD => view!(MultiPathRecord),
            Id::INFORM_INFO_RECORD => view!(InformInfoRecord, info: view!(InformInfo)),
            _ => return None,
        },
        _ if class == Class::COMMUNICATION => match attribute {
            Id::CM_REQ => view!(cm::Request, primary: view!(cm::Path), alternate: view!(cm::Path)),
            Id::CM_MRA => view!(cm::ReceiptAck),
            Id::CM_REJ => view!(cm::Reject),
            Id::CM_REP => view!(cm::Reply),
            Id::CM_RTU => view!(cm::ReadyToUse),
            Id::CM_DREQ => view!(cm::DisconnectRequest),
            Id::CM_DREP => view!(cm::DisconnectReply),
            Id::CM_SIDR_REQ => view!(cm::SidrRequest),
            Id::CM_SIDR_REP => view!(cm::SidrReply),
            Id::CM_LAP => view!(cm::LoadAlternatePath),
            Id::CM_APR => view!(cm::AlternatePathResponse),
            _ => return None,
        },
        _ => return None,
    })
}

fn header_section(mad: &[u8], header: &Header) -> Section {
    let class = header.class();
    let smp = Smp::read_padded(mad);
    let mut fields: Vec<&Field> = match class {
        Class::SUBNET_DIRECTED => Smp::FIELDS
            .iter()
            .filter(|field| field.width <= 64)
            .collect(),
        Class::SUBNET_LID_ROUTED => {
            let m_key = Smp::FIELDS.iter().filter(|field| field.name == "m_key");
            Header::FIELDS.iter().chain(m_key).collect()
        }
        _ if class.has_rmpp() => RmppHeader::FIELDS.iter().collect(),
        _ => Header::FIELDS.iter().collect(),
    };
    if class == Class::SUBNET_ADMINISTRATION {
        fields.extend(
            SaHeader::FIELDS
                .iter()
                .filter(|field| field.offset >= RmppHeader::SIZE * 8),
        );
    }
    let mut section = Section {
        name: "Header",
        fields: Vec::with_capacity(fields.len() + 2),
    };
    for field in fields {
        section.add_field("", field, mad);
        if let ("attribute", Some(name), Some(added)) = (
            field.name,
            header.attribute().name(class),
            section.fields.last_mut(),
        ) {
            added.text = name.into();
        }
    }
    if class == Class::SUBNET_DIRECTED && mad.len() >= Smp::SIZE {
        let hops = usize::from(smp.hop_count()).min(DirectedPath::MAX_HOPS);
        for (name, path) in [
            ("initial_path", smp.initial_path()),
            ("return_path", smp.return_path()),
        ] {
            section.add(
                name,
                DirectedPath::through(&path[1..=hops]).unwrap_or(DirectedPath::LOCAL),
            );
        }
    } else if let (true, Some(oui)) = (class.has_oui(), mad.get(37..40)) {
        section.add("oui", format_args!("0x{}", hex(oui)));
    }
    section
}

fn section(name: &'static str, shape: Shape, bytes: &[u8]) -> Section {
    let mut section = Section {
        name,
        fields: Vec::new(),
    };
    section.add_shape("", shape, bytes);
    section
}

fn raw_section(bytes: &[u8]) -> Option<Section> {
    (!bytes.is_empty()).then(|| {
        let mut section = Section {
            name: "Data",
            fields: Vec::new(),
        };
        section.add("bytes", hex(bytes));
        section
    })
}

/// A wide number whose name holds one of these is shown in hex.
const HEX_WORDS: [&str; 7] = [
    "key",
    "_id",
    "mask",
    "prefix",
    "modifier",
    "capabilities",
    "revision",
];

impl Section {
    fn add(&mut self, name: &str, text: impl Display) {
        self.fields.push(DescribedField {
            name: name.into(),
            text: text.to_string(),
            number: None,
        });
    }

    fn add_shape(&mut self, name: &str, shape: Shape, bytes: &[u8]) {
        match shape {
            Shape::Whole(size, text) => {
                if let Some(bytes) = bytes.get(..size) {
                    self.add(if name.is_empty() { "value" } else { name }, text(bytes));
                }
            }
            Shape::Fields(fields, inner) => {
                for field in fields {
                    match inner.iter().find(|(name, _)| *name == field.name) {
                        Some(&(name, shape)) => self.add_shape(
                            name,
                            shape,
                            bytes.get(field.offset / 8..).unwrap_or_default(),
                        ),
                        None => self.add_field(name, field, bytes),
                    }
                }
            }
        }
    }

    fn add_field(&mut self, outer: &str, field: &Field, view: &[u8]) {
        let Some(plain) = field.text(view) else {
            return;
        };
        let number = field.number(view);
        let is_hex = || HEX_WORDS.iter().any(|word| field.name.contains(word));
        let text = match number {
            Some(number) if field.width >= 16 && is_hex() => {
                format!("{number:#0digits$x}", digits = 2 + field.width.div_ceil(4))
            }
            _ if matches!(field.name, "details" | "data" | "info" | "private_data") => {
                hex(&view[field.offset / 8..][..field.width / 8])
            }
            _ => plain,
        };
        self.fields.push(DescribedField {
            name: if outer.is_empty() {
                field.name.into()
            } else {
                format!("{outer}.{}", field.name)
            },
            text,
            number: number
                .filter(|_| field.width <= 32)
                .map(|number| number as u32),
        });
    }

    /// The fields whose place depends on another field's value.
    fn add_tail(&mut self, header: &Header, data: &[u8]) {
        if self.name == "MultiPathRecord" && !header.method().is_response() {
            let record = MultiPathRecord::read_padded(data);
            let (gids, _) = data
                .get(MultiPathRecord::SIZE..)
                .unwrap_or_default()
                .as_chunks();
            let mut gids = gids.iter().map(|&gid| Gid(u128::from_be_bytes(gid)));
            self.add(
                "sources",
                list(gids.by_ref().take(record.source_count().into())),
            );
            self.add(
                "destinations",
                list(gids.take(record.destination_count().into())),
            );
        }
        let notice = Notice::read_padded(data);
        if header.attribute() != AttributeId::NOTICE || data.len() < 64 || !notice.is_generic() {
            return;
        }
        match notice.trap().0 {
            64..=67 => self.add("subject_gid", notice.subject_gid()),
            128 => self.add("switch_lid", notice.switch_lid()),
            129..=131 | 144 | 145 | 256..=259 => self.add("subject_lid", notice.subject_lid()),
            _ => {}
        }
        match notice.trap().0 {
            129..=131 => self.add("subject_port", notice.subject_port()),
            144 => self.add(
                "new_capabilities",
                format_args!("{:#010x}", notice.new_capabilities().bits()),
            ),
            _ => {}
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}
