//! Requests and their answers, by the type of their record.

use rsm_wire::*;

pub(crate) const PRIVATE_KEY: u64 = 0x5EC2E7;

pub(crate) trait Record: AsRef<[u8]> + Default + std::fmt::Debug {
    const ID: AttributeId;
    fn parse(bytes: &[u8]) -> Self;
}

macro_rules! records {
    ($($record:ident $id:ident,)*) => {$(
        impl Record for $record {
            const ID: AttributeId = AttributeId::$id;
            fn parse(bytes: &[u8]) -> Self {
                Self::read(bytes).unwrap()
            }
        }
    )*};
}

records! {
    GuidInfoRecord GUID_INFO_RECORD,
    InformInfo INFORM_INFO,
    InformInfoRecord INFORM_INFO_RECORD,
    LinearForwardingRecord LINEAR_FORWARDING_RECORD,
    LinkRecord LINK_RECORD,
    McMemberRecord MC_MEMBER_RECORD,
    MulticastForwardingRecord MULTICAST_FORWARDING_RECORD,
    NodeRecord NODE_RECORD,
    PKeyTableRecord PKEY_TABLE_RECORD,
    PathRecord PATH_RECORD,
    PortInfoRecord PORT_INFO_RECORD,
    ServiceRecord SERVICE_RECORD,
    SlToVlRecord SL_TO_VL_RECORD,
    SmInfoRecord SM_INFO_RECORD,
    SwitchInfoRecord SWITCH_INFO_RECORD,
    VlArbitrationRecord VL_ARBITRATION_RECORD,
}

/// A request that is answered with records of type `R`.
#[derive(Clone, Copy)]
pub(crate) struct Query<R> {
    pub header: SaHeader,
    pub record: R,
}

impl<R: Record> Query<R> {
    pub(crate) fn new(method: Method, mask: u64, record: R) -> Self {
        let header = SaHeader::request(method, R::ID, mask);
        Self { header, record }
    }

    /// With the SA_Key of a keyed rig.
    pub(crate) fn trusted(self) -> Self {
        self.with_key(PRIVATE_KEY)
    }

    pub(crate) fn with_key(mut self, key: u64) -> Self {
        self.header.set_sm_key(key);
        self
    }

    pub(crate) fn mad(&self) -> Mad {
        Mad::join(self.header, &self.record)
    }
}

pub(crate) fn get<R: Record>(mask: u64, record: R) -> Query<R> {
    Query::new(Method::GET, mask, record)
}

pub(crate) fn table<R: Record>(mask: u64, record: R) -> Query<R> {
    Query::new(Method::GET_TABLE, mask, record)
}

pub(crate) fn all<R: Record>() -> Query<R> {
    table(0, R::default())
}

pub(crate) fn set<R: Record>(mask: u64, record: R) -> Query<R> {
    Query::new(Method::SET, mask, record)
}

pub(crate) fn delete<R: Record>(mask: u64, record: R) -> Query<R> {
    Query::new(Method::DELETE, mask, record)
}

/// The records of a reply, which must be framed as hosts need it.
#[track_caller]
pub(crate) fn records<R: Record>(reply: &[u8]) -> Result<Vec<R>, Status> {
    let (header, data) = (SaHeader::read(reply).unwrap(), &reply[SaHeader::SIZE..]);
    assert_eq!(header.sm_key(), 0);
    let is_table =
        [Method::GET_TABLE_RESPONSE, Method::GET_MULTI_RESPONSE].contains(&header.method());
    if header.status() != Status::SUCCESS || !is_table {
        assert_eq!((reply.len(), header.rmpp_active()), (MAD_SIZE, false));
    }
    if header.status() != Status::SUCCESS {
        return Err(header.status());
    }
    assert_eq!(
        (header.attribute(), header.rmpp_active()),
        (R::ID, is_table)
    );
    if !is_table {
        return Ok(vec![R::parse(data)]);
    }
    let stride = R::default().as_ref().len().next_multiple_of(8);
    assert_eq!(data.len() % stride, 0);
    assert!(data.is_empty() || usize::from(header.attribute_offset()) * 8 == stride);
    Ok(data.chunks(stride).map(R::parse).collect())
}
