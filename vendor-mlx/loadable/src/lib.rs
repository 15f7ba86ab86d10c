//! The vendor-mlx plugin as a loadable library.

rsm_plugin::export!(rsm_vendor_mlx::PLUGIN);
