//! The vendor-umad plugin as a loadable library.

rsm_plugin::export!(rsm_vendor_umad::PLUGIN);
