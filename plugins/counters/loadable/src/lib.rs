//! The counters plugin as a loadable library.

rsm_plugin::export!(rsm_counters::PLUGIN);
