//! The vendor-sim plugin as a loadable library.

rsm_plugin::export!(rsm_vendor_sim::PLUGIN, rsm_vendor_sim::socket::PLUGIN);
