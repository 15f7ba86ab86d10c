//! The class-port-info plugin as a loadable library.

rsm_plugin::export!(rsm_class_port_info::PLUGIN);
