//! Three plugins in one library.

mod census;
mod journal;
mod tree;

rsm_plugin::export!(census::PLUGIN, journal::PLUGIN, tree::PLUGIN);
