//! The sma plugin as a loadable library.

rsm_plugin::export!(rsm_sma::PLUGIN);
