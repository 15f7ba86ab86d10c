//! The history plugin as a loadable library.

rsm_plugin::export!(rsm_history::PLUGIN);
