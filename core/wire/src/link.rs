//! A link's states, sizes and speeds.

use std::cmp::Ordering;
use std::fmt;

codes! {
    /// A port's logical state.
    #[derive(PartialOrd, Ord)]
    PortState(u8) {
        NO_CHANGE = 0 "no change",
        DOWN = 1 "Down",
        INIT = 2 "Init",
        ARMED = 3 "Armed",
        ACTIVE = 4 "Active",
    }
}

codes! {
    /// A port's physical state.
    PhysicalState(u8) {
        NO_CHANGE = 0 "no change",
        SLEEP = 1 "Sleep",
        POLLING = 2 "Polling",
        DISABLED = 3 "Disabled",
        TRAINING = 4 "Training",
        LINK_UP = 5 "LinkUp",
        RECOVERY = 6 "Recovery",
        PHY_TEST = 7 "PhyTest",
    }
}

codes! {
    /// The largest payload of a packet.
    #[derive(PartialOrd, Ord)]
    Mtu(u8) {
        B256 = 1 "256",
        B512 = 2 "512",
        B1024 = 3 "1024",
        B2048 = 4 "2048",
        B4096 = 5 "4096",
    }
}

impl Mtu {
    /// The size, if the code is known.
    pub fn bytes(self) -> Option<u32> {
        self.name().map(|_| 128 << self.0)
    }

    /// The code for exactly that size.
    pub fn from_bytes(bytes: u32) -> Option<Self> {
        (1..=5).map(Self).find(|mtu| mtu.bytes() == Some(bytes))
    }
}

codes! {
    /// The data lanes that a port has, or uses.
    #[derive(PartialOrd, Ord)]
    VirtualLanes(u8) {
        NO_CHANGE = 0 "no change",
        ONE = 1 "VL0",
        TWO = 2 "VL0-1",
        FOUR = 3 "VL0-3",
        EIGHT = 4 "VL0-7",
        FIFTEEN = 5 "VL0-14",
    }
}

impl VirtualLanes {
    /// How many lanes; every port has at least one.
    pub const fn count(self) -> u8 {
        match self.0 {
            2..=4 => 1 << (self.0 - 1),
            5 => 15,
            _ => 1,
        }
    }
}

codes! {
    /// A link's width, as one bit of PortInfo's width masks.
    Width(u8) {
        X1 = 1 "1x",
        X4 = 2 "4x",
        X8 = 4 "8x",
        X12 = 8 "12x",
        X2 = 16 "2x",
    }
}

impl Width {
    /// Every width, narrowest first.
    pub const ALL: [Self; 5] = [Self::X1, Self::X2, Self::X4, Self::X8, Self::X12];

    /// How many lanes; an unknown code counts as one.
    pub const fn lanes(self) -> u32 {
        match self {
            Self::X2 => 2,
            Self::X4 => 4,
            Self::X8 => 8,
            Self::X12 => 12,
            _ => 1,
        }
    }
}

codes! {
    /// A lane's speed. The numbers only order the speeds: PortInfo spreads them over three fields.
    #[derive(PartialOrd, Ord)]
    Speed(u8) {
        SDR = 0 "SDR",
        DDR = 1 "DDR",
        QDR = 2 "QDR",
        FDR = 3 "FDR",
        EDR = 4 "EDR",
        HDR = 5 "HDR",
        NDR = 6 "NDR",
        XDR = 7 "XDR",
    }
}

impl Speed {
    /// Every speed, slowest first.
    pub const ALL: [Self; 8] = [
        Self::SDR,
        Self::DDR,
        Self::QDR,
        Self::FDR,
        Self::EDR,
        Self::HDR,
        Self::NDR,
        Self::XDR,
    ];

    /// One lane's nominal Mb/s; an unknown code counts as SDR.
    pub fn mbps(self) -> u32 {
        const MBPS: [u32; 8] = [
            2_500, 5_000, 10_000, 14_000, 25_000, 50_000, 100_000, 200_000,
        ];
        MBPS.get(usize::from(self.0)).copied().unwrap_or(MBPS[0])
    }
}

/// The SA's code for a data rate. Rates compare by Gb/s, since the codes are in no order.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Rate(pub u8);

/// Mb/s by code.
const RATES: [u32; 25] = [
    0, 0, 2_500, 10_000, 30_000, 5_000, 20_000, 40_000, 60_000, 80_000, 120_000, 14_000, 56_000,
    112_000, 168_000, 25_000, 100_000, 200_000, 300_000, 28_000, 50_000, 400_000, 600_000, 800_000,
    1_200_000,
];

impl Rate {
    /// The nominal Mb/s; 0 for an unknown code.
    pub fn mbps(self) -> u32 {
        RATES.get(usize::from(self.0)).copied().unwrap_or(0)
    }

    /// Every known rate, by code.
    pub fn all() -> impl Iterator<Item = Self> {
        (2..RATES.len() as u8).map(Self)
    }

    /// The fastest rate that is no faster than `mbps`, or else the slowest.
    pub fn at_most(mbps: u32) -> Self {
        Self::all()
            .filter(|rate| rate.mbps() <= mbps)
            .max()
            .unwrap_or(Self(2))
    }

    /// A link's rate.
    pub fn of_link(width: Width, speed: Speed) -> Self {
        Self::at_most(width.lanes() * speed.mbps())
    }
}

impl Ord for Rate {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.mbps(), self.0).cmp(&(other.mbps(), other.0))
    }
}

impl PartialOrd for Rate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mbps() {
            0 => write!(f, "rate code {}", self.0),
            mbps => write!(f, "{} Gb/s", f64::from(mbps) / 1000.0),
        }
    }
}

newtype_value!(Rate);
debug_as_display!(Rate);
