//! The flags that several commands share.

pub(crate) mod address;
pub(crate) mod attach;
pub(crate) mod plugins;
pub(crate) mod port_menu;
pub(crate) mod wait;
