//! The transport over Mellanox's legacy VAPI and IB_MGT.
